"""Counts in the shop's latest lines, for lists that have no build to go by."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from django.db import router

from django_recs.db.bulk import rows_in
from django_recs.engine.data import MIN_BUYERS
from django_recs.engine.data.clock import DAY
from django_recs.engine.data.ride_alongs import RideAlongs
from django_recs.engine.ranking import codes
from django_recs.mirror.lines import counted_lines, read_lines
from django_recs.models import ForgottenOrder, Purchase
from django_recs.serving.categories import CategoryIndex
from django_recs.shop import Shop, clock

LATEST_LINES = 1000
# Best sellers are ranked by how many spells of SELLING_DAYS they have gone unsold, up to this.
MAX_QUIET_SPELLS = 3


class LatestSales:
    """Who bought each item, and in which orders. An item is a product, or a category."""

    def __init__(self, shop: Shop, alias: str | None, *, of_categories: bool) -> None:
        self._index = CategoryIndex(shop, None) if of_categories else None
        lines = _read(shop, alias)
        products = list({product for _, _, product, _ in lines})
        items_of = self._index.of(products) if self._index else {key: (key,) for key in products}
        buyers: dict[str, set[Any]] = defaultdict(set)
        self._orders: dict[str, set[tuple[Any, str]]] = defaultdict(set)
        self._last_sold: dict[str, int] = defaultdict(int)
        for buyer, order, product, timestamp in lines:
            for item in items_of[product]:
                buyers[item].add(buyer)
                self._orders[item].add((buyer, order))
                self._last_sold[item] = max(self._last_sold[item], timestamp)
        self.buyer_count = len({line[0] for line in lines})
        self._order_count = len(set().union(*self._orders.values()))
        self._newest = min(max(self._last_sold.values(), default=0), clock.now())
        riding = set() if of_categories else _ride_alongs(self._orders)
        # Links to or from an item with one buyer would reveal what that buyer ordered.
        self.buyers = {
            item: people
            for item, people in buyers.items()
            if len(people) >= MIN_BUYERS and item not in riding
        }

    def items_of(self, products: Iterable[str]) -> set[str]:
        return self._index.of_any(products) if self._index else set(products)

    def bought_by(self, item: str, peers: set[Any]) -> int:
        """How many of the peers bought the item, if that is more than chance; else zero."""
        buyers = self.buyers[item]
        return len(buyers & peers) if _beats_chance(buyers, peers, self.buyer_count) else 0

    def are_often_together(self, item: str, other: str) -> bool:
        orders, others = self._orders[item], self._orders[other]
        is_repeated = len({buyer for buyer, _ in orders & others}) >= codes.OFTEN_BUYERS
        return is_repeated and _beats_chance(orders, others, self._order_count, codes.BEYOND_CHANCE)

    def reason_by_sales(self, item: str) -> str:
        if self._last_sold[item] >= clock.now() - codes.SELLING_DAYS * DAY:
            return codes.TRENDING
        return codes.POPULAR if len(self.buyers[item]) > MIN_BUYERS else codes.SUGGESTED

    def popularity(self, item: str) -> float:
        """Between zero and one. What has stopped selling comes last, however well it once sold."""
        quiet = max(self._newest - self._last_sold[item], 0) // (codes.SELLING_DAYS * DAY)
        share = len(self.buyers[item]) / (self.buyer_count + 1)
        return 1 - (min(quiet, MAX_QUIET_SPELLS) + 1 - share) / (MAX_QUIET_SPELLS + 1)


def _ride_alongs(orders_of: dict[str, set[tuple[Any, str]]]) -> set[str]:
    contents = defaultdict(list)
    for position, orders in enumerate(orders_of.values()):
        for order in orders:
            contents[order].append(position)
    numbers: dict[Any, int] = {}
    found = RideAlongs(
        np.cumsum([0, *map(len, contents.values())]),
        np.fromiter(chain.from_iterable(contents.values()), np.intp),
        np.array([numbers.setdefault(buyer, len(numbers)) for buyer, _ in contents], np.intp),
        len(orders_of),
    ).find(charges=np.empty(0, np.intp))
    return set(map(list(orders_of).__getitem__, found.tolist()))


def _read(shop: Shop, alias: str | None) -> list[tuple[Any, str, str, int]]:
    """Each line's buyer, order, product and timestamp. By key, as the date may have no index."""
    database = router.db_for_read(shop.schema.line_model)
    lines = counted_lines(shop, database, returns=True).order_by("-pk")
    latest = read_lines(shop.schema, lines[:LATEST_LINES])
    # An erased customer's orders must not pass for several buyers, so they are left out. Only
    # our tables tell which they are: without those, any order that names nobody may be one.
    erased: set[str] = set()
    if alias:
        markers = ForgottenOrder.objects.using(alias).filter(source=Purchase.SHOP)
        orders = {line.order for line in latest}
        erased.update(rows_in(markers.values_list("order", flat=True), "order", orders))
    found = []
    kept: dict[tuple[Any, str], float] = defaultdict(float)
    for _, order, customer, guest, product, timestamp, quantity, _ in latest:
        name = (customer,) if customer else guest
        if order not in erased and (name or alias):
            kept[buyer := name or ("order", order), product] += quantity
            found += [(buyer, order, product, timestamp)] if quantity > 0 else []
    # A return cancels that buyer's purchase.
    return [line for line in found if kept[line[0], line[2]] > 0]


def _beats_chance(some: set[Any], others: set[Any], among: int, deviations: float = 1) -> bool:
    """Whether two sets share clearly more members than two drawn at random would."""
    expected = len(some) * len(others) / among
    spread = math.sqrt(expected * (1 - len(some) / among) * (1 - len(others) / among))
    return len(some & others) > expected + deviations * spread
