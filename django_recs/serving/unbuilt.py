"""The best list there is without a build, or without our tables: counts in the latest lines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import router

from django_recs.db.bulk import batched
from django_recs.engine.data import MIN_BUYERS
from django_recs.mirror.lines import counted_lines, line_values
from django_recs.serving.candidates import KeyedReason, ResolvedRequest
from django_recs.shop import Shop

LATEST_LINES = 1000


class FallbackRanker:
    def __init__(self, shop: Shop, question: ResolvedRequest) -> None:
        bought = question.events.bought()
        if question.name == "buy_again":
            self._entries = {
                key: (float(n), "buy_again") for key, n in Counter(bought).most_common()
            }
            return
        baskets = _latest_baskets(shop)
        anchors, own = set(question.anchors), set(bought)
        if question.name == "categories":
            of = categories_of(shop, own.union(anchors, *baskets))
            anchors, own, *baskets = (
                {category for product in products for category in of[product]}
                for products in (anchors, own, *baskets)
            )
        buyers = _count(baskets)
        with_anchors = _count(basket for basket in baskets if basket & anchors)
        with_own = _count(basket for basket in baskets if basket & own)
        entries = {}
        for key, count in buyers.items():
            if count >= MIN_BUYERS and key not in own and key not in anchors:
                score = with_anchors[key] + with_own[key] + count / (len(baskets) + 1)
                is_personal = with_anchors[key] or with_own[key]
                entries[key] = (score, "customers_like_you" if is_personal else "trending")
        self._entries = dict(sorted(entries.items(), key=lambda e: (-e[1][0], len(e[0]), e[0])))

    def top(self, count: int) -> list[tuple[str, float]]:
        return [(key, score) for key, (score, _) in self._entries.items()][:count]

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [(self._entries[key][1], None) for key in keys]


def _count(baskets: Iterable[set[str]]) -> Counter[str]:
    return Counter(key for basket in baskets for key in basket)


def _latest_baskets(shop: Shop) -> list[set[str]]:
    """What each buyer bought. By key and not by date, which may have no index."""
    values = line_values(shop.schema)
    lines = counted_lines(shop, router.db_for_read(shop.schema.line_model)).order_by("-pk")
    columns = [values[name] for name in ("customer", "guest", "order", "product")]
    baskets: dict[Any, set[str]] = defaultdict(set)
    for customer, email, order, product in lines.values_list(*columns)[:LATEST_LINES]:
        guest = (email or "").strip().lower() or ("order", order)
        baskets[guest if customer is None else ("customer", customer)].add(str(product))
    return list(baskets.values())


def categories_of(shop: Shop, products: set[str]) -> dict[str, set[str]]:
    found = defaultdict(set)
    if category := shop.schema.category:
        pairs = shop.schema.product_model._base_manager.values_list("pk", category.key_lookup)
        for batch in batched(list(products)):
            for product, key in pairs.filter(pk__in=batch):
                if key not in (None, ""):
                    found[str(product)].add(str(key))
    return found
