"""Counts in the shop's latest lines, for lists that have no build to go by."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.db import router

from django_recs.db.bulk import rows_in
from django_recs.engine.data import MIN_BUYERS
from django_recs.engine.ranking import codes
from django_recs.mirror.lines import counted_lines, read_lines
from django_recs.models import ForgottenOrder, Purchase
from django_recs.serving.categories import CategoryIndex
from django_recs.shop import Shop, clock

LATEST_LINES = 1000
# A gift, a tip or postage is in this share of the orders, of which there are at least so many.
RIDING_SHARE, RIDING_ORDERS = 1 / 3, 30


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
        self._order_sizes = Counter(order for orders in self._orders.values() for order in orders)
        # Links to or from an item with one buyer would reveal what that buyer ordered.
        self.buyers = {
            item: people
            for item, people in buyers.items()
            if len(people) >= MIN_BUYERS and not self._rides_along(item)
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
        return is_repeated and _beats_chance(orders, others, len(self._order_sizes))

    def reason_by_sales(self, item: str) -> str:
        if self._last_sold[item] >= clock.now() - codes.SELLING_DAYS * 86_400:
            return codes.TRENDING
        return codes.POPULAR if len(self.buyers[item]) > MIN_BUYERS else codes.SUGGESTED

    def _rides_along(self, item: str) -> bool:
        """Whether it joins many orders, hardly ever alone, and with nothing in particular."""
        orders, all_orders = self._orders[item], len(self._order_sizes)
        if self._index or all_orders < RIDING_ORDERS or len(orders) < RIDING_SHARE * all_orders:
            return False
        alone = sum(self._order_sizes[order] == 1 for order in orders)
        shared = (len(orders & others) for key, others in self._orders.items() if key != item)
        return alone < len(orders) / 20 and max(shared, default=0) < len(orders) / 4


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


def _beats_chance(some: set[Any], others: set[Any], among: int) -> bool:
    """Whether two sets share clearly more members than two drawn at random would."""
    expected = len(some) * len(others) / among
    spread = math.sqrt(expected * (1 - len(some) / among) * (1 - len(others) / among))
    return len(some & others) > expected + spread
