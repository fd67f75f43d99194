"""What we hold of customers: add to it, read it out, or erase it."""

import logging
from typing import Any, Literal
from uuid import uuid4

from django.db import DatabaseError, router, transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from django_recs import request_memory
from django_recs.db.bulk import batched, bulk_insert, primary
from django_recs.db.guard import lock_timeout, savepoint
from django_recs.db.threads import off_the_event_loop
from django_recs.mirror.receivers import MAX_ORDERS_INLINE, Change, sync_changes
from django_recs.models import Interest, Purchase, PurchaseRow
from django_recs.privacy import erasing, exporting
from django_recs.privacy.people import Person, describe
from django_recs.serving import visit
from django_recs.shop import clock, get_shop
from django_recs.shop.arguments import BadArgument, as_list, customer_key, item_key, product_keys

__all__ = ["export", "forget", "record", "sync_orders"]

logger = logging.getLogger("django_recs")

_INTERESTS = {"view": Interest.Kind.VIEW, "cart": Interest.Kind.CART}


@off_the_event_loop
def sync_orders(orders: Any) -> None:
    """For orders changed by ``bulk_create`` or ``update()``: instances, keys or a queryset.

    Inside a transaction, it happens after the commit. Only a wrong argument or set-up raises.
    """
    schema = get_shop().schema
    if isinstance(orders, QuerySet) and orders.model is schema.order.model:
        orders = orders.values_list("pk", flat=True)
    keys = [key for order in as_list(orders) if (key := item_key(schema.order.model, order))]
    alias = router.db_for_write(schema.line_model)

    def after_commit() -> None:
        for batch in batched(keys, MAX_ORDERS_INLINE):
            sync_changes(alias, [Change(key) for key in batch])

    transaction.on_commit(after_commit, using=alias)


@off_the_event_loop
def record(
    customer: Any,
    product: Any,
    kind: Literal["view", "cart", "purchase"] = "view",
    *,
    request: HttpRequest | None = None,
) -> None:
    """Records a view, a cart, or a purchase that the shop's own orders do not hold.

    A visitor's events are kept in ``request``'s session; with no session they are dropped.
    """
    if kind != "purchase" and kind not in _INTERESTS:
        raise BadArgument(f'kind must be "view", "cart" or "purchase", not {kind!r}.')
    schema = get_shop().schema
    buyer = customer_key(schema, customer)
    products = product_keys(schema, as_list(product))
    request_memory.outdate_readings()
    if buyer is None and kind != "purchase":
        for key in products:
            visit.add(request, key, _INTERESTS[kind].value)
        return
    alias = router.db_for_write(Purchase)
    try:
        with savepoint(alias, writing=True), lock_timeout(alias):
            if kind == "purchase":
                _record_purchase(buyer or "", products)
            else:
                _record_interest(buyer or "", products, _INTERESTS[kind])
    except DatabaseError:
        logger.exception("A %s could not be recorded.", kind)


@off_the_event_loop
def export(customer: Any) -> dict[str, Any]:
    """All that is held of a customer, ready for ``json.dumps``. It names no other customer."""
    return exporting.export(_person(customer))


@off_the_event_loop
def forget(customer: Any) -> None:
    """Erases a customer. Their orders in the shop's tables go on counting, linked to nobody."""
    erasing.erase(get_shop().schema, [_person(customer)])


def _person(customer: Any) -> Person:
    schema = get_shop().schema
    if (key := customer_key(schema, customer)) is None:
        raise BadArgument("Nothing is held of a visitor; pass a saved customer.")
    return describe(schema, [key], None)[key]


def _record_purchase(customer: str, products: list[str]) -> None:
    order, now = uuid4().hex, clock.now()
    rows = [
        (Purchase.RECORDED, order, str(line), customer, "", product, now, 1.0)
        for line, product in enumerate(products)
    ]
    bulk_insert(Purchase, PurchaseRow._fields, rows)
    # No order to sync, but the same request for a rebuild: after the commit, and never failing.
    alias = router.db_for_write(Purchase)
    transaction.on_commit(lambda: sync_changes(alias, []), using=alias)


def _record_interest(customer: str, products: list[str], kind: int) -> None:
    now = clock.now()
    for product in products:
        known = primary(Interest).filter(customer=customer, product=product, kind=kind)
        if not known.update(timestamp=now):
            columns = ("customer", "product", "kind", "timestamp")
            bulk_insert(
                Interest, columns, [(customer, product, int(kind), now)], ignore_conflicts=True
            )
