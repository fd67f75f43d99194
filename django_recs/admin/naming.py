"""Titles for the console's rows, which may also name customers who are plain values."""

from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext as _

from django_recs.mirror.customers import find_customers
from django_recs.shop import get_shop
from django_recs.shop.titles import model_of, titles


def row_titles(kind: str, wanted: Collection[str]) -> dict[str, str]:
    if kind != "customer" or model_of(kind):
        return titles(kind, wanted)
    found = find_customers(get_shop().schema, set(wanted))
    return {key: str(found.get(key) or _("(an address on no order in the shop)")) for key in wanted}


def attach_titles(rows: Collection[Any], **kinds: str) -> None:
    """Gives each row ``titles``: for each named field, the title of the key that it holds."""
    found = {name: row_titles(kinds[name], [getattr(row, name) for row in rows]) for name in kinds}
    for row in rows:
        row.titles = {name: (key := getattr(row, name)) and found[name][key] for name in kinds}
