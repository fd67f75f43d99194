"""The shop's order lines, as one query that every reader shares."""

from typing import Any

from django.db import router
from django.db.models import Case, F, QuerySet, Value, When
from django.db.models.functions import Coalesce

from django_recs.db.expressions import Timestamp
from django_recs.shop import Shop
from django_recs.shop.schema import Schema


def counted_lines(shop: Shop, alias: str | None = None) -> QuerySet[Any]:
    """The lines that are purchases, each once. By default from the primary, which never lags."""
    schema = shop.schema
    lines = shop.get_lines()
    if _may_repeat(lines):
        lines = schema.line_model._base_manager.filter(pk__in=lines.order_by().values("pk"))
    product = schema.product.lookup
    if schema.parent and not schema.variants_share_table:
        product = f"{product}__{schema.parent.lookup}"
    required: dict[str, Any] = {
        f"{lookup}__isnull": False for lookup in (product, schema.order.lookup, schema.date.lookup)
    }
    if schema.quantity:
        required[f"{schema.quantity.lookup}__gt"] = 0
    return lines.using(alias or router.db_for_write(schema.line_model)).filter(**required)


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
        "quantity": F(schema.quantity.lookup) if schema.quantity else Value(1),
    }


def _may_repeat(lines: QuerySet[Any]) -> bool:
    """Whether the shop's filter joins a to-many relation, or groups rows."""
    query = lines.query
    joins = (getattr(join, "join_field", None) for join in query.alias_map.values())
    return bool(query.distinct or query.group_by or any(j and j.one_to_many for j in joins))
