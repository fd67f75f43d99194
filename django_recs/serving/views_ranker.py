"""The products that a caller has looked at. It needs no build."""

from collections.abc import Iterator, Sequence

from django_recs.engine.data import LineKind
from django_recs.engine.ranking import codes
from django_recs.serving.candidates import Candidate, KeyedReason
from django_recs.serving.resolving import ResolvedRequest


class ViewsRanker:
    """Ranks the latest view first."""

    def __init__(self, resolved: ResolvedRequest) -> None:
        self._viewed = resolved.activity.latest_first(LineKind.VIEW)

    def candidates(self, depth: int) -> Iterator[Candidate]:
        return (Candidate(key, 1 / place) for place, key in enumerate(self._viewed, 1))

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [(codes.RECENTLY_VIEWED, None)] * len(keys)
