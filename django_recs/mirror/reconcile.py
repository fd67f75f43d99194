"""Finds the orders whose purchases differ from the shop's lines, and syncs those.

``bulk_create`` and ``update()`` send no signal and leave no timestamp, so lines must be compared.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
from django.db import router
from django.db.models import DateTimeField, IntegerField, Model, QuerySet
from numpy.typing import NDArray

from django_recs.db.bulk import batched, filter_in, primary, refresh_statistics
from django_recs.db.threads import is_shared, start_beside
from django_recs.engine.data.arrays import run_starts
from django_recs.engine.data.clock import DAY
from django_recs.mirror.arrays import PurchaseArrays, read_mirror, read_shop
from django_recs.mirror.codes import Codes, KeyEncoder, look_up
from django_recs.mirror.lines import counted_lines
from django_recs.mirror.sync import ORDERS_PER_SYNC, sync_orders
from django_recs.models import ForgottenOrder, Purchase, Removal, State
from django_recs.shop import Shop, clock
from django_recs.shop.paths import key_field

# An order is recent until this many days after the shop has had a newer one.
RECENT_DAYS = 7
# With more orders synced than this, reading all purchases again is quicker than patching.
_MAX_ORDERS_PATCHED = 10_000


@dataclass(frozen=True, kw_only=True)
class Reconciled:
    """The shop's purchases as they stood at the purchase with the id ``last_purchase``."""

    purchases: PurchaseArrays
    last_purchase: int
    # The ids of the removals that are taken in.
    removals: list[int]
    orders_synced: int


def reconcile(shop: Shop, encoder: KeyEncoder, progress: Callable[[str], None]) -> Reconciled:
    """Compares every line."""
    progress("Comparing purchases with the shop's lines")
    first_purchase, first_removal = last_id(Purchase), last_id(Removal)
    # Most of the time goes in the database, so the two sides are read at once where they can be.
    alias = router.db_for_write(Purchase)
    ours: Callable[[], list[PurchaseArrays]] = partial(list, read_mirror(encoder))
    read_ours = start_beside(ours, alias).result if is_shared(alias) else ours
    theirs = _order_hashes(shop_purchases(shop, encoder))
    mirrored = read_ours()
    orders = encoder.decode(_differing_orders(_order_hashes(mirrored), theirs))
    _sync(shop, orders, progress)
    last_purchase = last_id(Purchase)
    removals = list(primary(Removal).values_list("pk", flat=True))
    if len(orders) > _MAX_ORDERS_PATCHED:
        mirrored.clear()
        mirrored.extend(read_mirror(encoder))
    # Checkouts have synced their orders meanwhile, too.
    elif synced := _orders(Purchase, pk__gt=first_purchase) | _orders(
        Removal, pk__gt=first_removal
    ):
        codes = encoder.encode(synced)
        for index, part in enumerate(mirrored):
            if (outdated := np.isin(part.order, codes)).any():
                mirrored[index] = part[~outdated]
        of_shop = primary(Purchase).filter(source=Purchase.SHOP)
        mirrored.extend(read_mirror(encoder, filter_in(of_shop, "order", synced)))
    return Reconciled(
        purchases=PurchaseArrays.joined(mirrored),
        last_purchase=last_purchase,
        removals=removals,
        orders_synced=len(orders),
    )


def reconcile_recent(shop: Shop, after_line: int, progress: Callable[[str], None]) -> None:
    """Compares the lines of the last days, and those of any date whose integer key is new."""
    progress("Comparing recent purchases with the shop's lines")
    schema, encoder = shop.schema, KeyEncoder()
    lines = counted_lines(shop, returns=True)
    times = primary(Purchase).filter(timestamp__lte=clock.now()).order_by("-timestamp")
    newest = times.values_list("timestamp", flat=True).first() or 0
    # From midnight, so that a shop which keeps only dates draws the line at the same moment.
    since = (newest // DAY - RECENT_DAYS) * DAY
    start: date = clock.to_datetime(since)
    if not isinstance(schema.date.key_field, DateTimeField):
        start = clock.to_datetime(since).date()
    ours = _order_hashes(read_mirror(encoder, [primary(Purchase).filter(timestamp__gte=since)]))
    recent = lines.filter(**{f"{schema.date.lookup}__gte": start})
    theirs = _order_hashes(shop_purchases(shop, encoder, [recent]))
    # An erased customer's orders were removed, and come back under their pseudonym.
    orders = _orders(Removal).union(encoder.decode(_differing_orders(ours, theirs)))
    if isinstance(key_field(schema.line_model), IntegerField):
        new = lines.filter(pk__gt=after_line).values_list(schema.order.key_lookup, flat=True)
        orders.update(map(str, new))
    _sync(shop, sorted(orders), progress)


def last_id(model: type[Model]) -> int:
    """The highest key of a table, or 0 if its keys are not integers."""
    if not isinstance(key_field(model), IntegerField):
        return 0
    return primary(model).order_by("-pk").values_list("pk", flat=True).first() or 0


def shop_purchases(
    shop: Shop, encoder: KeyEncoder, chunks: Iterable[QuerySet[Any]] | None = None
) -> Iterator[PurchaseArrays]:
    """What the purchases should be: the shop's lines, with forgotten orders under pseudonyms."""
    markers = primary(ForgottenOrder).filter(source=Purchase.SHOP)
    pseudonyms = dict(markers.values_list("order", "guest"))
    orders, guests = encoder.encode(pseudonyms), encoder.encode(pseudonyms.values())
    for lines in read_shop(shop, encoder, chunks):
        if pseudonyms:
            buyer = look_up(lines.order, orders, guests, default=lines.buyer)
            is_customer = lines.is_customer & (buyer == lines.buyer)
            lines = replace(lines, buyer=buyer, is_customer=is_customer)
        yield lines


def _orders(model: type[Purchase | Removal], **filters: int) -> set[str]:
    rows = primary(model).filter(**filters).exclude(source__gt=Purchase.SHOP)
    return set(rows.values_list("order", flat=True))


def _sync(shop: Shop, orders: list[str], progress: Callable[[str], None]) -> None:
    requested = State.load().requested
    for number, batch in enumerate(batched(orders, ORDERS_PER_SYNC)):
        progress(f"Syncing orders: {number * ORDERS_PER_SYNC:,} of {len(orders):,}")
        sync_orders(shop, batch)
        if number == 1:
            refresh_statistics(Purchase)
        before, requested = requested, State.load().requested
        if requested != before:
            # An order was edited meanwhile; if it is one of these, we may have written old lines.
            sync_orders(shop, batch)


def _order_hashes(parts: Iterable[PurchaseArrays]) -> list[tuple[Codes, Codes]]:
    """For each part: its orders, and the sums of their lines' hashes."""
    return [_run_totals(part.order, part.hashes()) for part in parts]


def _differing_orders(ours: list[tuple[Codes, Codes]], theirs: list[tuple[Codes, Codes]]) -> Codes:
    """An order's hashes, added on one side and subtracted on the other, cancel if it is equal."""
    totals = [*ours, *((orders, -sums) for orders, sums in theirs)]
    if not totals:
        return np.empty(0, np.int64)
    orders, sums = map(np.concatenate, zip(*totals, strict=True))
    by_order = np.argsort(orders, kind="stable")
    orders, sums = _run_totals(orders[by_order], sums[by_order])
    return orders[sums != 0]  # type: ignore[no-any-return]


def _run_totals(orders: Codes, values: Codes) -> tuple[Codes, NDArray[np.int64]]:
    starts = run_starts(orders)
    return orders[starts], np.add.reduceat(values, starts)
