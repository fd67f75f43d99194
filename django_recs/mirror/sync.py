"""Makes the purchases of some orders, or of some of their lines, equal to the shop's."""

from collections.abc import Callable, Collection
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, FloatField, QuerySet, Value
from django.db.models.functions import Cast
from django.dispatch import Signal

from django_recs.db.bulk import batched, bulk_insert, filter_in, primary
from django_recs.mirror.lines import counted_lines, read_lines
from django_recs.models import ForgottenOrder, Purchase, PurchaseRow, Removal
from django_recs.shop import Shop

# Few enough that their insert holds the write lock only briefly.
ORDERS_PER_SYNC = 2000
# Each key stands twice in the query of our own tables.
_KEYS_PER_READ = 400
_REMOVAL_COLUMNS = ("purchase", *(name for name in PurchaseRow._fields if name != "line"))

# Sent with the keys of ``customers`` whose orders now have no customer, while the purchases still
# name them. A receiver that has erased one of them answers True.
orders_orphaned = Signal()


def sync_orders(shop: Shop, orders: Collection[Any], alias: str | None = None) -> None:
    """Syncs the orders with these keys."""
    for batch in batched(list(orders), ORDERS_PER_SYNC):
        _sync(shop, batch, None, alias)


def sync_lines(shop: Shop, lines: Collection[tuple[Any, Any]], alias: str | None = None) -> None:
    """Syncs single lines, each given as its order's key and its own. No other line is read."""
    for batch in batched(list(lines), _KEYS_PER_READ // 2):
        _sync(shop, {order for order, _ in batch}, [line for _, line in batch], alias)


def remove(
    purchases: QuerySet[Purchase], pseudonym_of: Callable[[PurchaseRow], str] | None = None
) -> None:
    """Deletes purchases, and keeps them for the next build to subtract."""
    with transaction.atomic(using=purchases.db, savepoint=False):
        # Locked, as two syncs of one order must not both record a removal.
        found = purchases.select_for_update().values_list("pk", *PurchaseRow._fields)
        removals = []
        for pk, *values in found:
            row = PurchaseRow(*values)
            buyer = ("", pseudonym_of(row)) if pseudonym_of else (row.customer, row.guest)
            removals.append(
                (pk, row.source, row.order, *buyer, row.product, row.timestamp, row.quantity)
            )
        bulk_insert(Removal, _REMOVAL_COLUMNS, removals)
        purchases.delete()


def _sync(shop: Shop, orders: Collection[Any], lines: list[Any] | None, alias: str | None) -> None:
    # Ours are read first, deleted by id and inserted unless present. So if a fresher sync of the
    # same order comes in between, its rows stay.
    stored: dict[PurchaseRow, int] = {}
    wanted: list[Any] = []
    for batch in batched(list(orders), _KEYS_PER_READ):
        found, pseudonyms = _read_mirror(batch, lines)
        stored |= found
        wanted += _read_shop(shop, batch, lines, alias, pseudonyms)
    stale = stored.keys() - wanted if stored else set()
    missing = [row for row in wanted if row not in stored] if stored else wanted
    customers = _customers_who_lost_orders(stale, missing) if stale else None
    if customers:
        answers = orders_orphaned.send(shop, customers=customers)
        if any(erased for _, erased in answers):
            return _sync(shop, orders, lines, alias)
    for outdated in filter_in(primary(Purchase), "pk", map(stored.get, stale)):
        remove(outdated)
    return bulk_insert(Purchase, PurchaseRow._fields, missing, ignore_conflicts=True)


def _customers_who_lost_orders(stale: set[PurchaseRow], missing: list[Any]) -> set[str]:
    orphaned = {row.order for row in map(PurchaseRow._make, missing) if not row.customer}
    return {row.customer for row in stale if row.customer and row.order in orphaned}


def _read_mirror(
    orders: Collection[Any], lines: list[Any] | None
) -> tuple[dict[PurchaseRow, int], dict[str, str]]:
    """The purchases with their ids, and the forgotten orders' pseudonyms, in one query."""
    of_orders = {"source": Purchase.SHOP, "order__in": [str(order) for order in orders]}
    purchases = primary(Purchase).filter(**of_orders).values_list("pk", *PurchaseRow._fields)
    if lines is not None:
        purchases = purchases.filter(line__in=[str(line) for line in lines])
    # A forgotten order comes as a row with no line.
    blank, zeros = Value(""), (Cast(Value(0), BigIntegerField()), Cast(Value(0), FloatField()))
    forgotten = primary(ForgottenOrder).filter(**of_orders)
    markers = forgotten.values_list("pk", "source", "order", blank, blank, "guest", blank, *zeros)
    stored, pseudonyms = {}, {}
    for pk, *values in purchases.union(markers, all=True):
        row = PurchaseRow(*values)
        if row.line:
            stored[row] = pk
        else:
            pseudonyms[row.order] = row.guest
    return stored, pseudonyms


def _read_shop(
    shop: Shop,
    orders: Collection[Any],
    lines: list[Any] | None,
    alias: str | None,
    pseudonyms: dict[str, str],
) -> list[tuple[Any, ...]]:
    """Plain tuples, which equal a ``PurchaseRow`` and are much quicker to make."""
    schema = shop.schema
    counted = counted_lines(shop, alias, returns=True).filter(
        **{f"{schema.order.key_lookup}__in": orders}
    )
    if lines is not None:
        counted = counted.filter(pk__in=lines)
    return [
        (Purchase.SHOP, order, key, "", pseudonyms[order], product, at, quantity)
        if order in pseudonyms
        else (Purchase.SHOP, order, key, customer, guest, product, at, quantity)
        for key, order, customer, guest, product, at, quantity, _ in read_lines(
            schema, counted.order_by()
        )
    ]
