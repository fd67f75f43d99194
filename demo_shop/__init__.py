"""A small shop that shows every list of django_recs. It is not part of the wheel."""

from demo_shop.celery import app as celery_app

__all__ = ["celery_app"]
