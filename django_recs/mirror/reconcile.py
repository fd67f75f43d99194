"""Finds the orders whose purchases differ from the shop's lines, and syncs those.

``bulk_create`` and ``update()`` send no signal and leave no timestamp, so everything is compared.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from django_recs.db.bulk import batched, primary
from django_recs.mirror.arrays import PurchaseArrays, read_mirror, read_shop
from django_recs.mirror.codes import Codes, KeyEncoder, look_up
from django_recs.mirror.sync import ORDERS_PER_SYNC, sync_orders
from django_recs.models import ForgottenOrder, Purchase, State
from django_recs.shop import Shop

# With more orders synced than this, reading all purchases again is quicker than patching.
_MAX_ORDERS_PATCHED = 10_000


@dataclass(frozen=True, kw_only=True)
class Reconciled:
    """The shop's purchases as they now stand, and how many orders had to be synced for that."""

    purchases: PurchaseArrays
    orders_synced: int


def reconcile(shop: Shop, encoder: KeyEncoder, progress: Callable[[str], None]) -> Reconciled:
    progress("Comparing purchases with the shop's lines")
    mirrored = list(read_mirror(encoder))
    differing = _differing_orders(mirrored, shop_purchases(shop, encoder))
    orders = encoder.decode(differing)
    _sync(shop, orders, progress)
    if len(orders) > _MAX_ORDERS_PATCHED:
        mirrored.clear()
        mirrored.extend(read_mirror(encoder))
    elif orders:
        for index, part in enumerate(mirrored):
            if (outdated := np.isin(part.order, differing)).any():
                mirrored[index] = part[~outdated]
        mirrored.extend(read_mirror(encoder, orders))
    return Reconciled(purchases=PurchaseArrays.joined(mirrored), orders_synced=len(orders))


def shop_purchases(shop: Shop, encoder: KeyEncoder) -> Iterator[PurchaseArrays]:
    """What the purchases should be: the shop's lines, with forgotten orders under pseudonyms."""
    markers = primary(ForgottenOrder).filter(source=Purchase.SHOP)
    pseudonyms = dict(markers.values_list("order", "guest"))
    orders, guests = encoder.encode(pseudonyms), encoder.encode(pseudonyms.values())
    for lines in read_shop(shop, encoder):
        if pseudonyms:
            buyer = look_up(lines.order, orders, guests, default=lines.buyer)
            is_customer = lines.is_customer & (buyer == lines.buyer)
            lines = replace(lines, buyer=buyer, is_customer=is_customer)
        yield lines


def _sync(shop: Shop, orders: list[str], progress: Callable[[str], None]) -> None:
    requested = State.load().requested
    for number, batch in enumerate(batched(orders, ORDERS_PER_SYNC)):
        progress(f"Syncing orders: {number * ORDERS_PER_SYNC:,} of {len(orders):,}")
        sync_orders(shop, batch)
        before, requested = requested, State.load().requested
        if requested != before:
            # An order was edited meanwhile; if it is one of these, we may have written old lines.
            sync_orders(shop, batch)


def _differing_orders(ours: Iterable[PurchaseArrays], theirs: Iterable[PurchaseArrays]) -> Codes:
    """An order's hashes, added on one side and subtracted on the other, cancel if it is equal."""
    totals = [
        _run_totals(part.order, sign * part.hashes())
        for sign, side in ((1, ours), (-1, theirs))
        for part in side
    ]
    if not totals:
        return np.empty(0, np.int64)
    orders, sums = map(np.concatenate, zip(*totals, strict=True))
    by_order = np.argsort(orders, kind="stable")
    orders, sums = _run_totals(orders[by_order], sums[by_order])
    return orders[sums != 0]  # type: ignore[no-any-return]


def _run_totals(orders: Codes, values: Codes) -> tuple[Codes, NDArray[np.int64]]:
    starts = np.flatnonzero(np.r_[True, orders[1:] != orders[:-1]])
    return orders[starts], np.add.reduceat(values, starts)
