"""The shop's order lines, as one query that every reader shares."""

from collections.abc import Iterator
from typing import Any

from django.db import router
from django.db.models import Case, Exists, F, FloatField, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Cast, Coalesce, Length
from django.db.models.lookups import Range

from django_recs.db.expressions import Timestamp
from django_recs.internals import may_repeat_rows
from django_recs.shop import Shop, keys
from django_recs.shop.schema import TEXTS, Schema, key_field


def counted_lines(shop: Shop, alias: str | None = None, *, returns: bool = False) -> QuerySet[Any]:
    """The lines that are purchases, each once. By default from the primary, which never lags.

    With ``returns``, the lines of a negative quantity come too.
    """
    schema = shop.schema
    lines = shop.get_lines()
    if may_repeat_rows(lines):
        # Tied to the outer line, so that reading one order never reads the others.
        lines = schema.line_model._base_manager.filter(Exists(lines.filter(pk=OuterRef("pk"))))
    product = schema.product.lookup
    if schema.parent and not schema.variants_share_table:
        product = f"{product}__{schema.parent.lookup}"
    required: dict[str, Any] = {
        f"{lookup}__isnull": False for lookup in (product, schema.order.lookup, schema.date.lookup)
    }
    if schema.quantity:
        bought, returned = (Q(**{f"{schema.quantity.lookup}__{is_}": 0}) for is_ in ("gt", "lt"))
        lines = lines.filter(bought | returned if returns else bought)
    lines = lines.using(alias or router.db_for_write(schema.line_model))
    return lines.filter(*_keys_fit(schema), **required)


def _keys_fit(schema: Schema) -> Iterator[Any]:
    """A line is skipped if one of its keys is empty text, or longer than our columns."""
    values = line_values(schema)
    for key, field in (
        (F("pk"), key_field(schema.line_model)),
        (values["order"], schema.order.key_field),
        (values["product"], key_field(schema.product_model)),
    ):
        if isinstance(field, TEXTS):
            yield Range(Length(key), (1, keys.MAX_LENGTH))
    if isinstance(schema.customer.key_field, TEXTS):
        yield Range(Coalesce(Length(values["customer"]), 0), (0, keys.MAX_LENGTH))


def line_values(schema: Schema) -> dict[str, Any]:
    """Expressions for what a purchase holds. ``guest`` is still the e-mail."""
    product: Any = F(schema.product.key_lookup)
    if schema.parent:
        parent = F(f"{schema.product.lookup}__{schema.parent.key_lookup}")
        product = (
            Coalesce(parent, product, output_field=schema.parent.key_field)
            if schema.variants_share_table
            else parent
        )
    guest: Any = Value("")
    if schema.guest:
        is_guest = {f"{schema.customer.lookup}__isnull": True}
        guest = Case(When(then=F(schema.guest.lookup), **is_guest))
    return {
        "order": F(schema.order.key_lookup),
        "customer": F(schema.customer.key_lookup),
        "guest": guest,
        "product": product,
        "timestamp": Timestamp(schema.date.lookup),
        "quantity": Cast(schema.quantity.lookup, FloatField()) if schema.quantity else Value(1.0),
    }
