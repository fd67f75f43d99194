"""Walks down the candidates until each list holds enough that the shop may show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django_recs.db.bulk import KEYS_PER_QUERY
from django_recs.serving.candidates import Candidate, CandidateSource, give_reasons
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.rules.limits import CategoryLimits
from django_recs.serving.visibility import VisibleItems

# A list gives up after this many products that the queryset holds but is_available refuses.
MAX_REFUSED = 2000
MAX_BATCH = KEYS_PER_QUERY // 2

# For each list, the share of its candidates that the shop showed lately. A shop that hides most
# of its catalogue is asked for more at once, and so still needs one query. No result changes.
_shown_share: dict[str, float] = {}


@dataclass(kw_only=True)
class ServedList:
    """A list, and what REST and the console need to know of how it was made."""

    recommendations: list[Recommendation] = field(default_factory=list)
    # One for each recommendation.
    candidates: list[Candidate] = field(default_factory=list)
    ranker: CandidateSource | None = None
    # The keys of the products that steered it, with variants rolled up.
    anchors: list[str] = field(default_factory=list)
    # Every item that was loaded on the way, by key.
    loaded: dict[str, Any] = field(default_factory=dict)


class Filling:
    """One list that is being filled, in growing batches. The first is nearly always enough."""

    def __init__(
        self,
        resolved: ResolvedRequest,
        ranker: CandidateSource,
        candidates: Iterator[Candidate],
        limits: CategoryLimits,
        count: int,
    ) -> None:
        self.served = ServedList(ranker=ranker, anchors=resolved.anchors)
        self._list_type, self._ranker, self._candidates = resolved.list_type, ranker, candidates
        self._limits, self._count = limits, count
        self._usual_share = _shown_share.get(resolved.list_type.name, 0.75)
        self._size = max(count + 3, min(int((count + 3) / self._usual_share), MAX_BATCH))
        self._batch: list[Candidate] = []
        self._hidden = self._refused = self._rounds = 0

    def choose_batch(self, visible: VisibleItems) -> set[str]:
        """The keys to load next; none once the list is done."""
        if len(self.served.candidates) == self._count or self._refused >= MAX_REFUSED:
            return set()
        if self._rounds == 2:
            # So much is hidden that it is quicker to ask for all that is not.
            self._candidates = (c for c in self._candidates if c.key in visible.listable_keys)
        self._batch = self._limits.next_batch(self._candidates, self._size)
        give_reasons(self._batch, self._ranker)
        wanted = {candidate.key for candidate in self._batch}
        if wanted and not self._list_type.holds_categories:
            # Loaded with the list, the page's products tell REST that they exist at no query.
            wanted.update(self.served.anchors)
            wanted.update(key for one in self._batch if one.reason and (key := one.reason[1]))
        return wanted

    def take_batch(self, visible: VisibleItems) -> None:
        served = self.served
        for one in self._batch:
            if (item := visible.listable(one.key)) is None:
                self._hidden += 1
            elif not visible.is_available(one.key):
                self._refused += 1
            elif one.reason and self._limits.take(one, visible.categories_of(item)):
                code, named = one.reason
                is_named = named and not self._list_type.holds_categories
                because = visible.loaded.get(named or "") if is_named else None
                served.candidates.append(one)
                served.recommendations.append(
                    Recommendation(item=item, score=one.score, reason=code, because=because)
                )
                if len(served.candidates) == self._count:
                    break
        self._rounds += 1
        self._size = max(self._size, min(self._size * 20, MAX_BATCH))

    def finish(self, visible: VisibleItems) -> ServedList:
        shown = len(self.served.candidates)
        if walked := shown + self._hidden + self._refused:
            share = 0.01 if self._rounds > 2 else max(shown / walked, 0.01)
            # Quick to fall and slow to rise: a second query costs more than a few spare items.
            _shown_share[self._list_type.name] = min(share, 0.9 * self._usual_share + 0.1 * share)
        self.served.loaded = visible.loaded
        return self.served


def fill(fillings: Sequence[Filling], visible: VisibleItems) -> list[ServedList]:
    """Each round loads what all the lists need together."""
    waiting = list(fillings)
    while wanted := {one: keys for one in waiting if (keys := one.choose_batch(visible))}:
        visible.load(set().union(*wanted.values()))
        for filling in (waiting := list(wanted)):
            filling.take_batch(visible)
    return [filling.finish(visible) for filling in fillings]
