"""Makes the purchases of some orders equal to the shop's lines."""

from collections.abc import Collection
from functools import cache
from typing import Any

from django.db.models import BigIntegerField, FloatField, Value
from django.db.models.functions import Cast

from django_recs.db.bulk import batched, bulk_insert, primary
from django_recs.mirror.lines import counted_lines, line_values
from django_recs.models import ForgottenOrder, Purchase
from django_recs.shop import Shop, keys

Row = tuple[Any, ...]

# Few enough that a batch holds the write lock only briefly.
ORDERS_PER_SYNC = 400


def sync_orders(shop: Shop, orders: Collection[Any], alias: str | None = None) -> None:
    """Takes order keys."""
    for batch in batched(list(orders), ORDERS_PER_SYNC):
        _sync_batch(shop, batch, alias)


def _sync_batch(shop: Shop, orders: Collection[Any], alias: str | None) -> None:
    # Ours are read first, deleted by id and inserted unless present. So if a fresher sync of the
    # same order comes in between, its rows stay.
    stored, forgotten = _read_mirror([str(order) for order in orders])
    wanted = _read_shop(shop, orders, alias, forgotten)
    stale = [stored[row] for row in stored.keys() - wanted] if stored else []
    missing = [row for row in wanted if row not in stored] if stored else wanted
    for batch in batched(stale):
        primary(Purchase).filter(pk__in=batch).delete()
    bulk_insert(Purchase, Purchase.COLUMNS, missing, ignore_conflicts=True)


def _read_mirror(orders: list[str]) -> tuple[dict[Row, int], set[str]]:
    """The orders' purchases with their ids, and which orders are forgotten, in one query."""
    of_orders = {"source": Purchase.SHOP, "order__in": orders}
    purchases = primary(Purchase).filter(**of_orders).values_list("pk", *Purchase.COLUMNS)
    # A forgotten order comes as a row with no line.
    blanks = [Value("") for _ in range(4)]
    zeros = Cast(Value(0), BigIntegerField()), Cast(Value(0), FloatField())
    markers = (
        primary(ForgottenOrder)
        .filter(**of_orders)
        .values_list("pk", "source", "order", *blanks, *zeros)
    )
    stored, forgotten = {}, set()
    for row in purchases.union(markers, all=True):
        if row[3]:
            stored[row[1:]] = row[0]
        else:
            forgotten.add(row[2])
    return stored, forgotten


def _read_shop(
    shop: Shop, orders: Collection[Any], alias: str | None, forgotten: set[str]
) -> list[Row]:
    schema = shop.schema
    lines = counted_lines(shop, alias).filter(**{f"{schema.order.key_lookup}__in": orders})
    values = lines.order_by().values_list("pk", *line_values(schema).values())
    guest_key = cache(keys.guest_key)
    rows: list[Row] = [
        (
            Purchase.SHOP,
            str(order),
            str(line),
            "" if customer is None else str(customer),
            guest_key(email) if email else "",
            str(product),
            timestamp,
            float(quantity),
        )
        for line, order, customer, email, product, timestamp, quantity in values
    ]
    if forgotten:
        nobody = ("", Purchase.FORGOTTEN)
        return [(*row[:3], *nobody, *row[5:]) if row[1] in forgotten else row for row in rows]
    return rows
