"""A ranked list, and why each item is on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from django_recs.engine.data import Floats, Indices, Positions
from django_recs.engine.data.arrays import best
from django_recs.engine.features import families
from django_recs.engine.features.caller import AllowedItems


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an item is on a list, as a code that the shop turns into words."""

    code: str
    # The position of the product that the reason names.
    because: int | None = None


@dataclass(frozen=True, slots=True)
class Explanation:
    """What an item's score is made of, for the merchant's console."""

    # By family of features; they sum to one.
    shares: dict[str, float]
    # The caller's own products behind the item, with their shares, largest first.
    sources: list[tuple[int, float]] = field(default_factory=list)


LIKE_YOU = Reason("customers_like_you")
TRENDING = Reason("trending")


class Picks:
    """The items, in ascending order, that a list has scores of its own for."""

    def __init__(self, items: Indices, scores: Floats, family: str = families.SALES) -> None:
        self.items = items
        self.scores = scores
        self.family = family

    def reasons(self, slots: list[int]) -> list[Reason]:
        return [LIKE_YOU] * len(slots)

    def explain(self, slot: int) -> Explanation:
        return Explanation({self.family: 1.0})


class Ranking:
    """One total order: the picks by score, then the other allowed items as they are trending."""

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
        return Explanation({families.SALES: 1.0}) if slot is None else self._picks.explain(slot)

    def _slots(self, positions: Sequence[int] | Positions) -> list[int | None]:
        items = self._picks.items
        if not len(items):
            return [None] * len(positions)
        slots = items.searchsorted(positions)
        found = items.take(slots, mode="clip") == positions
        return [
            slot if hit else None for slot, hit in zip(slots.tolist(), found.tolist(), strict=True)
        ]
