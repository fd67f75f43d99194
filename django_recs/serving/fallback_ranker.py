"""The best list there is without a build, or without our tables: counts in the latest lines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db import router

from django_recs.db.bulk import rows_in
from django_recs.engine.data import MIN_BUYERS
from django_recs.mirror.lines import counted_lines, line_values
from django_recs.models import ForgottenOrder, Purchase
from django_recs.serving.candidates import Candidate, KeyedReason
from django_recs.serving.categories import CategoryIndex
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.state import ServingState
from django_recs.shop import Shop

LATEST_LINES = 1000


class FallbackRanker:
    """First what the latest buyers of the caller's products also bought, then best sellers."""

    def __init__(self, shop: Shop, resolved: ResolvedRequest, state: ServingState) -> None:
        bought = resolved.activity.bought()
        self._scores: dict[str, float] = dict(Counter(bought))
        self._reasons = dict.fromkeys(bought, "buy_again")
        if resolved.list_type.ranks == "own products":
            return
        own, baskets = {*bought, *resolved.anchors}, _latest_baskets(shop, state.alias)
        if resolved.list_type.holds_categories:
            categories = CategoryIndex(shop, None).of(list(own.union(*baskets)))
            own, *baskets = (
                {category for product in products for category in categories[product]}
                for products in (own, *baskets)
            )
        # Links to or from a product with one buyer would reveal what that buyer ordered.
        buyers = {key: n for key, n in _count(baskets).items() if n >= MIN_BUYERS}
        sources = own.intersection(buyers)
        shared = _count(basket for basket in baskets if not sources.isdisjoint(basket))
        self._scores = {
            key: shared[key] + count / (len(baskets) + 1)
            for key, count in buyers.items()
            if key not in own
        }
        self._reasons = dict.fromkeys(shared, "customers_like_you")

    def candidates(self, depth: int) -> Iterator[Candidate]:
        best = sorted(self._scores, key=lambda key: (-self._scores[key], len(key), key))
        return (Candidate(key, float(self._scores[key])) for key in best)

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [(self._reasons.get(key, "trending"), None) for key in keys]


def _count(baskets: Iterable[set[str]]) -> Counter[str]:
    return Counter(key for basket in baskets for key in basket)


def _latest_baskets(shop: Shop, alias: str | None) -> list[set[str]]:
    """What each buyer bought. By key and not by date, which may have no index."""
    values = line_values(shop.schema)
    lines = counted_lines(shop, router.db_for_read(shop.schema.line_model)).order_by("-pk")
    columns = [values[name] for name in ("customer", "guest", "order", "product")]
    latest = list(lines.values_list(*columns)[:LATEST_LINES])
    # An erased customer's orders must not pass for several buyers, so they are left out. Only our
    # tables tell which they are: without those, any order that names nobody may be one.
    erased: set[str] = set()
    if alias:
        markers = ForgottenOrder.objects.using(alias).filter(source=Purchase.SHOP)
        orders = {str(order) for _, _, order, _ in latest}
        erased.update(rows_in(markers.values_list("order", flat=True), "order", orders))
    baskets: dict[Any, set[str]] = defaultdict(set)
    for customer, email, order, product in latest:
        name = (email or "").strip().lower() if customer is None else (customer,)
        if str(order) not in erased and (name or alias):
            baskets[name or ("order", order)].add(str(product))
    return list(baskets.values())
