"""All that is held of a person: reading it out, erasing it, and keeping it erased."""

from django_recs.privacy.deletions import erase_missing, held_customers
from django_recs.privacy.imports import ErasedHistory
from django_recs.privacy.people import adopt_all_earlier_keys
from django_recs.shop import Shop

__all__ = ["sweep"]


def sweep(shop: Shop) -> None:
    """Before every line is compared: catches up with what happened to accounts unnoticed."""
    adopt_all_earlier_keys(shop.schema)
    erase_missing(shop, held_customers())
    ErasedHistory().delete_imported()
