"""Gives back the orders that version 0.1 unlinked when it took a merge for an erasure."""

from typing import Any

from django.db.models import Min

from django_recs.db.bulk import filter_in, primary, rows_in
from django_recs.models import ForgottenOrder, Purchase
from django_recs.shop.schema import Schema


def relink_merged_orders(schema: Schema) -> None:
    """Erasing an account unlinks all of its orders. So where an older order has stayed linked, a
    newer one was not unlinked by that account's erasure. Any other order stays forgotten.
    """
    markers = primary(ForgottenOrder).filter(source=Purchase.SHOP, guest=ForgottenOrder.UNKNOWN)
    order, customer = schema.order.key_lookup, schema.customer.key_lookup
    lines = primary(schema.line_model).filter(**{f"{schema.date.lookup}__isnull": False})
    orders = lines.order_by().values_list(order, customer, schema.date.lookup).distinct()
    unlinked = rows_in(orders, order, markers.values_list("order", flat=True))
    if not (owned := [(str(key), str(owner), date) for key, owner, date in unlinked if owner]):
        return
    purchases = primary(Purchase).filter(source=Purchase.SHOP).values_list("order").order_by()
    first_ids = purchases.annotate(Min("pk"))
    unlinked_at = dict(rows_in(first_ids, "order", {key for key, _, _ in owned}))
    linked_at = dict(rows_in(first_ids, "customer", {owner for _, owner, _ in owned}))
    linked: dict[str, list[tuple[Any, int]]] = {}
    for key, owner, date in rows_in(orders, order, linked_at):
        linked.setdefault(str(owner), []).append((date, linked_at[str(key)]))
    # The ids tell that the older order was linked first, and was not claimed after an erasure.
    merged = [
        key
        for key, owner, date in owned
        if any(
            older < date and row < unlinked_at.get(key, row + 1)
            for older, row in linked.get(owner, ())
        )
    ]
    for mistaken in filter_in(markers, "order", merged):
        mistaken.delete()
