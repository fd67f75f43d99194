"""From the keys that we store back to the shop's products, categories and customers."""

from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext as _

from django_recs.db.bulk import rows_in
from django_recs.shop import keys
from django_recs.shop.base import get_shop, title_of
from django_recs.shop.paths import ModelClass, key_field


def load(model: ModelClass, wanted: Collection[str]) -> dict[str, Any]:
    """The rows that have these keys, also those that the shop hides."""
    parsed = [key for text in set(wanted) if text and (key := keys.parse(key_field(model), text))]
    return {str(row.pk): row for row in rows_in(model._base_manager.order_by(), "pk", parsed)}


def titles(kind: str, wanted: Collection[str]) -> dict[str, str]:
    """``kind`` is "product", "category" or "customer". Every wanted key gets a title."""
    if (model := model_of(kind)) is None:
        return {key: title_of(key) for key in wanted}
    found = load(model, wanted)
    return {key: title_of(found[key]) if key in found else _("(deleted)") for key in wanted}


def model_of(kind: str) -> ModelClass | None:
    """None for categories or customers that are plain values."""
    schema = get_shop().schema
    if kind == "category":
        return schema.category.model if schema.category else None
    return schema.customer_model if kind == "customer" else schema.product_model
