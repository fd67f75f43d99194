"""From customers' keys back to the shop's customers, and to their order lines."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from django.db.models import Min, QuerySet

from django_recs.db.bulk import filter_in, primary, rows_in
from django_recs.models import Purchase
from django_recs.shop import keys
from django_recs.shop.customers import HASHED
from django_recs.shop.schema import Schema


def find_customers(schema: Schema, wanted: Collection[str]) -> dict[str, Any]:
    """Instances or plain values, by key. An address is found only on one of the shop's orders."""
    path = schema.customer
    if path.model:
        parsed = filter(None, (keys.parse(path.key_field, key) for key in wanted))
        return {str(one.pk): one for one in rows_in(path.model._default_manager, "pk", parsed)}
    ids = (key for key in wanted if not key.startswith(HASHED))
    found = {key: path.key_field.to_python(key) for key in ids if path.key_of(key)}
    one_each = Purchase.from_shop().values("customer").annotate(a_line=Min("line"))
    lines = rows_in(one_each.values_list("a_line", flat=True), "customer", set(wanted) - {*found})
    addresses = primary(schema.line_model).values_list(path.lookup, flat=True)
    for address in rows_in(addresses, "pk", lines):
        if (key := path.key_of(address)) in wanted:
            found[key] = address.strip().lower()
    return found


def lines_of_customers(
    schema: Schema, lines: QuerySet[Any], customers: Iterable[str]
) -> Iterator[QuerySet[Any]]:
    """Their part of ``lines``, in batches. For addresses it goes by our copy of their orders."""
    if not schema.customer.holds_addresses:
        return filter_in(lines, schema.customer.key_lookup, customers)
    orders = rows_in(Purchase.from_shop().values_list("order", flat=True), "customer", customers)
    return filter_in(lines, schema.order.key_lookup, set(orders))
