"""The best list there is without a build, or without our tables."""

from collections.abc import Iterator, Sequence

from django_recs.engine.data import MIN_BUYERS
from django_recs.engine.ranking import codes
from django_recs.serving.candidates import Candidate, KeyedReason, best_first
from django_recs.serving.latest_sales import LatestSales
from django_recs.serving.resolving import ResolvedRequest


class FallbackRanker:
    """First what the latest buyers of the caller's products also bought, then best sellers."""

    def __init__(self, resolved: ResolvedRequest, sales: LatestSales) -> None:
        self._resolved, self._sales = resolved, sales
        self._bought = resolved.activity.bought()
        own = sales.items_of([*self._bought, *resolved.anchors])
        peers = set().union(*(sales.buyers.get(item, ()) for item in own))
        self._linked = {item: sales.bought_by(item, peers) for item in sales.buyers.keys() - own}

    def candidates(self, depth: int) -> Iterator[Candidate]:
        sales, wanted = self._sales, codes.own_reasons(self._resolved.list_type)
        reasons = {item: self._reason(item)[0] for item in self._linked}
        scores = {
            item: linked + sales.popularity(item)
            for item, linked in self._linked.items()
            if self._resolved.fill or reasons[item] in wanted
        }
        for item in scores:
            scores[item] += sales.buyer_count * (reasons[item] == codes.BOUGHT_TOGETHER)
        may_lead = [item for item in scores if not self._rests_on_few(item)]
        if may_lead:
            leader, highest = max(may_lead, key=scores.__getitem__), max(scores.values())
            scores[leader] = highest + (scores[leader] < highest)
        return best_first(scores)

    def _rests_on_few(self, item: str) -> bool:
        """Anyone can place two orders, so they must not win the first place on a product's page."""
        buyers = self._sales.buyers
        return bool(self._linked[item]) and any(
            0 < len(buyers[item] & theirs) < codes.OFTEN_BUYERS
            for anchor in self._resolved.anchors
            if len(theirs := buyers.get(anchor, set())) >= codes.ESTABLISHED_BUYERS
        )

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [self._reason(key) for key in keys]

    def _reason(self, item: str) -> KeyedReason:
        sales = self._sales
        if not self._linked[item]:
            return sales.reason_by_sales(item), None
        if self._resolved.list_type.holds_categories:
            return codes.CUSTOMERS_LIKE_YOU, None
        anchors = [anchor for anchor in self._resolved.anchors if anchor in sales.buyers]
        for anchor in anchors:
            if sales.are_often_together(item, anchor):
                return codes.BOUGHT_TOGETHER, anchor
        for anchor in anchors:
            if len(sales.buyers[item] & sales.buyers[anchor]) >= MIN_BUYERS:
                return codes.SAME_BUYERS, anchor
        return codes.CUSTOMERS_LIKE_YOU if self._bought else sales.reason_by_sales(item), None
