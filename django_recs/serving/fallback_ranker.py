"""The best list there is without a build, or without our tables: counts in the latest lines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from django.db import router

from django_recs.db.bulk import rows_in
from django_recs.engine.data import MIN_BUYERS
from django_recs.engine.ranking import codes
from django_recs.mirror.lines import counted_lines, read_lines
from django_recs.models import ForgottenOrder, Purchase
from django_recs.serving.candidates import Candidate, KeyedReason
from django_recs.serving.categories import CategoryIndex
from django_recs.serving.resolving import ResolvedRequest
from django_recs.shop import Shop, clock

LATEST_LINES = 1000


class LatestSales:
    """The shop's latest lines, read when first needed. By key, as the date may have no index."""

    def __init__(self, shop: Shop, alias: str | None) -> None:
        self.shop, self._alias = shop, alias

    @cached_property
    def lines(self) -> list[tuple[Any, str, str, int]]:
        """Each line's buyer, order, product and timestamp."""
        database = router.db_for_read(self.shop.schema.line_model)
        lines = counted_lines(self.shop, database, returns=True).order_by("-pk")
        latest = read_lines(self.shop.schema, lines[:LATEST_LINES])
        # An erased customer's orders must not pass for several buyers, so they are left out. Only
        # our tables tell which they are: without those, any order that names nobody may be one.
        erased: set[str] = set()
        if self._alias:
            markers = ForgottenOrder.objects.using(self._alias).filter(source=Purchase.SHOP)
            orders = {line.order for line in latest}
            erased.update(rows_in(markers.values_list("order", flat=True), "order", orders))
        found = []
        kept: dict[tuple[Any, str], float] = defaultdict(float)
        for _, order, customer, guest, product, timestamp, quantity, _ in latest:
            name = (customer,) if customer else guest
            if order not in erased and (name or self._alias):
                kept[buyer := name or ("order", order), product] += quantity
                found += [(buyer, order, product, timestamp)] if quantity > 0 else []
        # A return cancels that buyer's purchase.
        return [line for line in found if kept[line[0], line[2]] > 0]

    def items_of(self, products: Iterable[str], *, as_categories: bool) -> dict[str, Sequence[str]]:
        """What each of the products counts for in a list: itself, or its categories."""
        products = list({*products, *(product for _, _, product, _ in self.lines)})
        if as_categories:
            return {**CategoryIndex(self.shop, None).of(products)}
        return {product: (product,) for product in products}


class FallbackRanker:
    """First what the latest buyers of the caller's products also bought, then best sellers."""

    def __init__(self, resolved: ResolvedRequest, sales: LatestSales) -> None:
        bought = resolved.activity.bought()
        self._scores: dict[str, float] = {}
        self._reasons: dict[str, KeyedReason] = {}
        if resolved.list_type.holds_own_products:
            self._scores.update(Counter(bought))
            self._reasons.update(dict.fromkeys(bought, (codes.BUY_AGAIN, None)))
            return
        self._count(resolved, sales, bought)
        if not resolved.fill:
            wanted = codes.own_reasons(resolved.list_type)
            self._scores = {k: s for k, s in self._scores.items() if self._reasons[k][0] in wanted}

    def candidates(self, depth: int) -> Iterator[Candidate]:
        best = sorted(self._scores, key=lambda key: (-self._scores[key], len(key), key))
        return (Candidate(key, float(self._scores[key])) for key in best)

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [self._reasons[key] for key in keys]

    def _count(self, resolved: ResolvedRequest, sales: LatestSales, bought: list[str]) -> None:
        as_categories, anchors = resolved.list_type.holds_categories, resolved.anchors
        items_of = sales.items_of([*bought, *anchors], as_categories=as_categories)
        buyers, orders, selling = defaultdict(set), defaultdict(set), set()
        since = clock.now() - codes.SELLING_DAYS * 86_400
        for buyer, order, product, timestamp in sales.lines:
            for item in items_of[product]:
                buyers[item].add(buyer)
                orders[item].add((buyer, order))
                selling.update([item] if timestamp >= since else [])
        everyone, all_orders = (
            len(set().union(*buyers.values())),
            len(set().union(*orders.values())),
        )
        # Links to or from a product with one buyer would reveal what that buyer ordered.
        known = {item: people for item, people in buyers.items() if len(people) >= MIN_BUYERS}
        own = {item for product in (*bought, *anchors) for item in items_of[product]}
        peers = set().union(*(known.get(item, ()) for item in own))
        anchors = [] if as_categories else [anchor for anchor in anchors if anchor in known]
        for item in known.keys() - own:
            # How many of the caller's peers bought it, if that is more than chance.
            linked = len(known[item] & peers) if _beats_chance(known[item], peers, everyone) else 0
            reason: KeyedReason = (codes.TRENDING if item in selling else codes.POPULAR, None)
            if linked and (bought or as_categories):
                reason = (codes.CUSTOMERS_LIKE_YOU, None)
            for anchor in anchors if linked else ():
                together = {buyer for buyer, _ in orders[item] & orders[anchor]}
                if len(together) >= codes.OFTEN_BUYERS and _beats_chance(
                    orders[item], orders[anchor], all_orders
                ):
                    reason = (codes.BOUGHT_TOGETHER, anchor)
                    break
                if len(known[item] & known[anchor]) >= MIN_BUYERS:
                    reason = (codes.SAME_BUYERS, anchor)
            self._scores[item] = linked + len(known[item]) / (everyone + 1)
            self._reasons[item] = reason


def _beats_chance(some: set[Any], others: set[Any], among: int) -> bool:
    """Whether two sets share clearly more members than two drawn at random would."""
    expected = len(some) * len(others) / among
    spread = math.sqrt(expected * (1 - len(some) / among) * (1 - len(others) / among))
    return len(some & others) > expected + spread
