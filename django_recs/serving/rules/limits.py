"""Blocks and caps on categories."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from django_recs.serving.candidates import Candidate
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.rules.book import EACH, RuleEffects

# Under a cap, a list looks no further than this for products of other categories.
CAP_DEPTH = 2000
# Candidates of one category that are loaded beyond its cap, as the shop may hide some.
SPARE = 3


class CategoryLimits:
    """Counts what one list has taken of each category."""

    def __init__(self, effects: RuleEffects, resolved: ResolvedRequest) -> None:
        self._effects = effects
        self._narrowed_to = next(iter(resolved.narrowing.categories or ()), None)
        self._taken: Counter[str] = Counter()
        self._offered: Counter[str] = Counter()
        self._surplus: list[Candidate] = []
        self._looked_at = 0

    def take(self, candidate: Candidate, categories: Collection[str]) -> bool:
        """The last word, by the categories that the product was loaded with."""
        if not categories:
            return True
        if is_allowed := self._allows(candidate, categories, self._taken):
            self._taken.update(categories)
        return is_allowed

    def next_batch(self, candidates: Iterator[Candidate], size: int) -> list[Candidate]:
        """Enough to find ``size`` within the limits, going by the build's categories.

        What a cap will most likely refuse waits until last, so that the shop need not load it.
        """
        if not self._effects.caps:
            return list(islice(candidates, size))
        batch, expected = [], self._taken.copy()
        for one in islice(candidates, CAP_DEPTH - self._looked_at):
            self._looked_at += 1
            if not self._allows(one, one.categories, self._offered, SPARE):
                self._surplus.append(one)
                continue
            self._offered.update(one.categories)
            batch.append(one)
            if self._allows(one, one.categories, expected):
                expected.update(one.categories)
                if not (size := size - 1):
                    break
        if not (batch := list(filter(self._may_fit, batch))):
            waiting = list(filter(self._may_fit, self._surplus))
            batch, self._surplus = waiting[:size], waiting[size:]
        return batch

    def _may_fit(self, candidate: Candidate) -> bool:
        return self._allows(candidate, candidate.categories, self._taken)

    def _allows(
        self, one: Candidate, categories: Collection[str], counts: Counter[str], spare: int = 0
    ) -> bool:
        caps = self._effects.caps
        if not self._effects.blocked_categories.isdisjoint(categories):
            return False
        # No cap refuses a pinned product, or applies to the category that a list is narrowed to.
        return one.key in self._effects.pinned or all(
            counts[name] < caps.get(name, caps.get(EACH, math.inf)) + spare
            for name in categories
            if name != self._narrowed_to
        )
