"""Ranks what a caller has looked at or bought, with no build."""

from collections import Counter
from collections.abc import Iterator, Sequence

from django_recs.engine.data import LineKind
from django_recs.engine.ranking import codes
from django_recs.serving.candidates import Candidate, KeyedReason, best_first
from django_recs.serving.resolving import ResolvedRequest


class OwnProductsRanker:
    """The latest view comes first, or the product that was bought most often."""

    def __init__(self, resolved: ResolvedRequest) -> None:
        if resolved.list_type.ranks == "viewed products":
            viewed = resolved.activity.latest_first(LineKind.VIEW)
            self._scores = {key: 1 / place for place, key in enumerate(viewed, 1)}
            self._reason = codes.RECENTLY_VIEWED
        else:
            purchases = Counter(resolved.activity.bought())
            self._scores = {key: float(count) for key, count in purchases.items()}
            self._reason = codes.BUY_AGAIN

    def candidates(self, depth: int) -> Iterator[Candidate]:
        return best_first(self._scores)

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [(self._reason, None)] * len(keys)
