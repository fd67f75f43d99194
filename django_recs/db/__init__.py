"""Where the ORM is too slow or too patient. All SQL that differs by vendor is in this package."""

from django_recs.db.bulk import bulk_insert, primary

__all__ = ["bulk_insert", "primary"]
