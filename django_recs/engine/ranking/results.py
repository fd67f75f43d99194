"""A ranked list, and why each item is on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices, Positions
from django_recs.engine.data.arrays import best
from django_recs.engine.features.catalogue import BuiltItems
from django_recs.engine.features.signals import Signal
from django_recs.engine.ranking.scorer import Scorer


@dataclass(frozen=True, slots=True)
class Reason:
    code: str
    # The position of the product that the reason names.
    because: int | None = None


@dataclass(frozen=True, slots=True)
class Explanation:
    # By family of signals; they sum to one.
    shares: dict[str, float]
    # The caller's own products behind the item, with their shares, largest first.
    sources: list[tuple[int, float]] = field(default_factory=list)


LIKE_YOU = Reason("customers_like_you")
TRENDING = Reason("trending")


class Picks:
    """The items, in ascending order, that a list has scores of its own for."""

    def __init__(self, items: Indices, scores: Floats, family: str = "sales") -> None:
        self.items = items
        self.scores = scores
        self.family = family

    def reasons(self, slots: list[int]) -> list[Reason]:
        return [LIKE_YOU] * len(slots)

    def explain(self, slot: int) -> Explanation:
        return Explanation({self.family: 1.0})


def scores_of(logits: Floats) -> Floats:
    """Positive, and one for the best."""
    scores: Floats = np.exp(np.maximum(logits - logits.max(initial=-np.inf), -40))
    return scores


def shares_of(
    scorer: Scorer, names: Sequence[Signal], signals: Floats, slot: int
) -> dict[str, float]:
    """What the item would lose if each family of signals were as weak as for the worst item."""
    logits = scorer.logits(signals)
    families = list(dict.fromkeys(signal.family for signal in names if signal.family))
    masks = np.array([[signal.family == family for family in families] for signal in names])
    weakened = np.where(masks, signals[:, [logits.argmin()]], signals[:, [slot]])
    losses = (logits[slot] - scorer.logits(weakened)).astype(np.float64)
    losses[losses < 1e-4] = 0
    if not losses.any():
        return {"sales": 1.0}
    return {families[i]: float(losses[i] / losses.sum()) for i in np.argsort(-losses) if losses[i]}


@dataclass(frozen=True, kw_only=True, slots=True)
class AllowedItems:
    """The items that a list may hold."""

    items: BuiltItems
    excluded: Indices
    # One flag for each item of the catalogue; None for all.
    within: NDArray[np.bool_] | None

    def allows(self, candidates: Indices) -> NDArray[np.bool_]:
        allowed = np.ones(self.items.size, np.bool_) if self.within is None else self.within.copy()
        allowed[self.excluded] = False
        return allowed[candidates]

    def trending(self, count: int) -> Indices:
        ranked = self.items.by_trend
        if self.within is None:
            ranked = ranked[: count + len(self.excluded)]
        return ranked[self.allows(ranked)][:count]


class Ranking:
    """One total order: the picks by score, then the rest of the scope as it is trending."""

    def __init__(
        self, picks: Picks, rest: AllowedItems | None, *, rest_scores: bool = True
    ) -> None:
        self._picks = picks
        self._rest = rest
        self._rest_scores = rest_scores

    def top(self, count: int) -> tuple[Positions, Floats]:
        picks = self._picks
        chosen = best(picks.scores, count)
        chosen = chosen[(-picks.scores[chosen]).argsort(kind="stable")]
        items, scores = picks.items[chosen], picks.scores[chosen]
        if len(items) < count and self._rest is not None:
            rest = self._rest.trending(count)
            rest = rest[~np.isin(rest, items)][: count - len(items)]
            if len(rest):
                trending = self._rest.items.trending
                ceiling = (scores[-1] / 2 if len(scores) else 1.0) * self._rest_scores
                scores = np.concatenate([scores, trending[rest] / trending[rest[0]] * ceiling])
                items = np.concatenate([items, rest])
        return items.astype(np.int32), scores.astype(np.float32, copy=False)

    def reasons(self, positions: Sequence[int] | Positions) -> list[Reason]:
        slots = self._slots(positions)
        found = iter(self._picks.reasons([slot for slot in slots if slot is not None]))
        return [TRENDING if slot is None else next(found) for slot in slots]

    def explain(self, position: int) -> Explanation:
        (slot,) = self._slots([position])
        return Explanation({"sales": 1.0}) if slot is None else self._picks.explain(slot)

    def _slots(self, positions: Sequence[int] | Positions) -> list[int | None]:
        items = self._picks.items
        if not len(items):
            return [None] * len(positions)
        slots = items.searchsorted(positions)
        found = items.take(slots, mode="clip") == positions
        return [
            slot if hit else None for slot, hit in zip(slots.tolist(), found.tolist(), strict=True)
        ]
