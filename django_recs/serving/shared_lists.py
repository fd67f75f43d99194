"""A ranking that depends on no caller is the same for all, so a process makes it once.

Only the ranking is kept, and only until the next build. Rules, ``exclude=`` and what the shop shows
are applied after it, at every request.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, starmap

from django_recs.serving.candidates import Candidate, CandidateSource, KeyedReason
from django_recs.serving.model_ranker import ModelRanker, model_rankers
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.state import ServingState
from django_recs.shop import clock

# At most this many of a ranking's items are kept. A list that goes deeper is ranked again.
KEPT_DEPTH = 64
HOUR = 3600


@dataclass(slots=True)
class RankingStart:
    """As much of a ranking as has been needed. Threads share it, so ``top`` is only replaced."""

    # How many items were asked for, and each one that came with its score.
    top: tuple[int, list[tuple[str, float]]] = field(default_factory=lambda: (0, []))
    reasons: dict[str, KeyedReason] = field(default_factory=dict)


class SharedRanker:
    """Answers from what the snapshot has kept, and asks a ``ModelRanker`` for the rest."""

    def __init__(self, resolved: ResolvedRequest, state: ServingState, now: int) -> None:
        assert state.snapshot
        self._resolved, self._state = resolved, state
        # Ranked as at the end of this hour, so that "Selling now" stays true until then.
        self._now = now - now % HOUR + HOUR
        self._start = state.snapshot.kept_list((self._now, _key(resolved)), RankingStart())

    def candidates(self, depth: int) -> Iterator[Candidate]:
        (asked, kept), wanted = self._start.top, min(max(depth, 1), KEPT_DEPTH)
        if asked < wanted:
            best = islice(self._ranker.candidates(wanted), wanted)
            asked, kept = self._start.top = wanted, [(one.key, one.score) for one in best]
        yield from starmap(Candidate, kept)
        if len(kept) == asked:
            yield from islice(self._ranker.candidates(max(depth, 8 * asked)), asked, None)

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        known = self._start.reasons
        if lacking := [key for key in keys if key not in known]:
            known = known if len(known) + len(lacking) <= KEPT_DEPTH else dict(known)
            known.update(zip(lacking, self._ranker.reasons(lacking), strict=True))
        return [known[key] for key in keys]

    def explain(self, key: str) -> tuple[dict[str, float], list[tuple[str, float]]]:
        return self._ranker.explain(key)

    @cached_property
    def _ranker(self) -> ModelRanker:
        return model_rankers([self._resolved], self._state, self._now)[0]


def build_rankers(lists: Sequence[ResolvedRequest], state: ServingState) -> list[CandidateSource]:
    """A ranker on the live build for each list."""
    now, personal = clock.now(), [one for one in lists if not _is_shared(one)]
    own = iter(model_rankers(personal, state, now) if personal else ())
    return [SharedRanker(one, state, now) if _is_shared(one) else next(own) for one in lists]


def _is_shared(resolved: ResolvedRequest) -> bool:
    """A cart or a selection is seldom asked for twice."""
    has_caller = resolved.customer or resolved.activity.products
    return not has_caller and len(resolved.anchors) <= 1 and resolved.narrowing.only is None


def _key(resolved: ResolvedRequest) -> Hashable:
    """All that a shared ranking depends on, but for the build and the time."""
    categories = resolved.narrowing.categories
    within = None if categories is None else tuple(categories)
    return resolved.list_type.name, tuple(resolved.anchors), within, resolved.fill, resolved.variety
