"""What has changed since the live build, and the purchases that it takes to work that in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import QuerySet

from django_recs.building.catalogue import ShopProducts, read_catalogue
from django_recs.db.bulk import filter_in, primary, rows_in
from django_recs.engine.data import Positions
from django_recs.mirror.arrays import PurchaseArrays, read_mirror, read_other_sources
from django_recs.mirror.codes import KeyEncoder
from django_recs.mirror.reconcile import last_id
from django_recs.models import Interest, Purchase, Removal
from django_recs.shop import Shop
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest

# A customer's key, else a guest's hash, else the source and key of a nameless guest's order.
_BUYER = ("customer", "guest", "source", "order")


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The purchases that were added or removed, and the products that were added or edited."""

    live: Manifest
    last_purchase: int
    last_interest: int
    removals: list[Removal]
    products: ShopProducts
    edited: Positions

    def __len__(self) -> int:
        added = self.last_purchase - self.live.last_purchase
        events = self.last_interest - self.live.last_interest
        return max(added, 0) + max(events, 0) + len(self.removals) + len(self.edited)

    @cached_property
    def touched(self) -> Positions:
        """A product's position, once for each of its changes."""
        keys = [*self._added.values_list("product", flat=True), *(r.product for r in self.removals)]
        known = self.products.keys.product_positions
        return np.array([*(known[key] for key in keys if key in known), *self.edited], np.int32)

    def histories(
        self, products: Iterable[str], encoder: KeyEncoder
    ) -> tuple[list[PurchaseArrays], list[PurchaseArrays]]:
        """All purchases of whoever bought these products or anything new: earlier, and added."""
        earlier = primary(Purchase).exclude(pk__gt=self.live.last_purchase)
        buyers = {*self._added.values_list(*_BUYER)}
        buyers.update(rows_in(earlier.values_list(*_BUYER), "product", products))
        return _read(list(_bought_by(earlier, buyers)), encoder), _read([self._added], encoder)

    @property
    def _added(self) -> QuerySet[Purchase]:
        return primary(Purchase).filter(pk__gt=self.live.last_purchase, pk__lte=self.last_purchase)


def find_changes(shop: Shop, live: Manifest) -> Changes:
    last_purchase, removals = last_id(Purchase), list(primary(Removal))
    stored = parts.load({"keys": live.parts["keys"][0]})["keys"]
    products = read_catalogue(shop.schema, kept=parts.ItemKeys.from_arrays(stored))
    known = len(stored["fingerprints"])
    is_edited = np.ones(len(products.texts), np.bool_)
    is_edited[:known] = products.fingerprints[:known] != stored["fingerprints"]
    return Changes(
        live=live,
        last_purchase=last_purchase,
        last_interest=last_id(Interest),
        removals=removals,
        products=products,
        edited=np.flatnonzero(is_edited).astype(np.int32),
    )


def _bought_by(
    rows: QuerySet[Purchase], buyers: set[tuple[Any, ...]]
) -> Iterator[QuerySet[Purchase]]:
    customers, guests, orders = set(), set(), defaultdict(set)
    for customer, guest, source, order in buyers:
        if customer:
            customers.add(customer)
        elif guest:
            guests.add(guest)
        else:
            orders[source].add(order)
    yield from filter_in(rows, "customer", customers)
    yield from filter_in(rows.filter(customer=""), "guest", guests)
    for source, keys in orders.items():
        # As negations, these cannot tempt a database to read every nameless guest's purchases.
        nameless = rows.filter(source=source).exclude(customer__gt="").exclude(guest__gt="")
        yield from filter_in(nameless, "order", keys)


def _read(chunks: list[QuerySet[Purchase]], encoder: KeyEncoder) -> list[PurchaseArrays]:
    return [*read_mirror(encoder, chunks), *read_other_sources(encoder, chunks)]
