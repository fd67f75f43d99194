"""The app's pages in the Django admin."""

from django_recs.admin import builds, similarities

__all__ = ["builds", "similarities"]
