"""A list's candidates, in the order that the rules ask for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

from django_recs.serving.candidates import Candidates, KeyedReason, ResolvedRequest
from django_recs.serving.grouping import Grouping
from django_recs.serving.rules.book import Steering
from django_recs.serving.rules.limits import Limits

# Enough candidates for most lists.
FIRST_DEPTH = 40
# Boosts reorder this many of a list's best candidates.
LIFT_DEPTH = 200
# Under a cap, a list looks no further than this for products of other categories.
CAP_DEPTH = 2000
# Candidates of one category that stay in place beyond its cap, as the shop may hide some.
SPARE = 3
FEATURED: KeyedReason = ("featured", None)

Scored = tuple[str, float]


class Steered:
    """Goes by the build's categories, to save queries. ``Limits`` has the last word."""

    def __init__(
        self,
        ranked: Candidates,
        question: ResolvedRequest,
        steering: Steering,
        grouping: Grouping,
        limits: Limits,
    ) -> None:
        self._ranked, self._question, self._steering = ranked, question, steering
        self._grouping, self._limits = grouping, limits
        wishes = steering.categories
        self._by_category = bool(steering.caps or wishes.blocked or wishes.factors or wishes.pinned)
        self._categories: dict[str, list[str]] = {}
        self.pinned: set[str] = set()
        self._order: list[Scored] = []
        self._rest = self._thinned(self._unblocked()) if steering.caps else self._unblocked()

    def top(self, count: int) -> list[Scored]:
        """Leaves out products of categories that the list has had enough of."""
        if not self._limits.full:
            return list(islice(self._walk(), count))
        is_full = self._limits.full.intersection
        wanted = (e for e in self._walk() if not is_full(self._capped_categories(e[0])))
        return list(islice(wanted, count))

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        if self._question.name == "buy_again":
            return self._ranked.reasons(keys)
        reasons = iter(self._ranked.reasons([key for key in keys if key not in self.pinned]))
        return [FEATURED if key in self.pinned else next(reasons) for key in keys]

    def factor(self, key: str) -> float:
        """What the boosts multiply a candidate's score by."""
        factor = self._steering.items.factors.get(key, 1)
        if factors := self._steering.categories.factors:
            for name in self._categories[key]:
                factor *= factors.get(name, 1)
        return factor

    def depth_for(self, count: int) -> int:
        """How many candidates it should take to find ``count`` within the caps."""
        taken: Counter[str] = Counter()
        depth = 0
        for walked, (key, _) in enumerate(self._walk() if self._steering.caps else (), 1):
            categories = self._capped_categories(key)
            if all(taken[name] < self._limits.cap(name) for name in categories):
                taken.update(categories)
                count, depth = count - 1, walked
            if not count:
                break
        return depth

    def _walk(self) -> Iterator[Scored]:
        yield from self._order
        for entry in self._rest:
            self._order.append(entry)
            yield entry

    def _thinned(self, entries: Iterator[Scored]) -> Iterator[Scored]:
        """Puts last what a cap will most likely refuse, so that the shop need not load it."""
        kept: Counter[str] = Counter()
        surplus = []
        for entry in islice(entries, CAP_DEPTH):
            categories = self._capped_categories(entry[0])
            if all(kept[name] < self._limits.cap(name) + SPARE for name in categories):
                kept.update(categories)
                yield entry
            else:
                surplus.append(entry)
        yield from surplus

    def _capped_categories(self, key: str) -> list[str]:
        return [] if key in self._steering.items.pinned else self._categories[key]

    def _unblocked(self) -> Iterator[Scored]:
        blocked, categories = self._steering.items.blocked, self._steering.categories.blocked
        for entry in self._pinned_first():
            if entry[0] in blocked or entry[0] in self._question.excluded:
                continue
            if not categories or categories.isdisjoint(self._categories[entry[0]]):
                yield entry

    def _pinned_first(self) -> Iterator[Scored]:
        entries = self._boosted()
        lifts_only = self._question.name == "buy_again"
        is_deep = self._steering.categories.pinned or (self._steering.items.pinned and lifts_only)
        best = list(islice(entries, LIFT_DEPTH if is_deep else 1))
        for key in self._pins([key for key, _ in best], lifts_only=lifts_only):
            self.pinned.add(key)
            yield key, best[0][1] if best else 1.0
        yield from (entry for entry in chain(best, entries) if entry[0] not in self.pinned)

    def _boosted(self) -> Iterator[Scored]:
        depth, done = FIRST_DEPTH, 0
        entries = self._read(depth, 0)
        if entries and (self._steering.items.factors or self._steering.categories.factors):
            # What scores above this stays ahead of anything unread, which then need not be read.
            bar = entries[-1][1] * self._steering.greatest_factor
            entries = self._rescored(entries)
            yield from (sure := [entry for entry in entries if entry[1] > bar])
            depth, done = LIFT_DEPTH, len(sure)
            entries = (entries + self._rescored(self._read(depth, len(entries))))[done:]
            entries.sort(key=itemgetter(1), reverse=True)
        while entries:
            yield from entries
            if (done := done + len(entries)) < depth:
                return
            depth *= 4
            entries = self._read(depth, done)

    def _rescored(self, entries: list[Scored]) -> list[Scored]:
        scored = [(key, score * self.factor(key)) for key, score in entries]
        return sorted(scored, key=itemgetter(1), reverse=True)

    def _pins(self, best: list[str], *, lifts_only: bool) -> Iterator[str]:
        """Pinned items, then all of each pinned category. "Buy again" gains nothing new."""
        items, categories = self._steering.items, self._steering.categories
        if not (items.pinned or categories.pinned):
            return
        had = set(self._question.events.bought())
        if self._question.name == "categories":
            had = self._grouping.all_categories([*had, *self._question.anchors])
        groups = [iter(items.pinned)]
        for name in categories.pinned:
            listed = [key for key in best if name in self._categories[key]]
            groups.append(chain(listed, () if lifts_only else self._grouping.members(name)))
        allowed = set(best) if lifts_only else None
        keys = chain.from_iterable(groups)
        while batch := list(islice(keys, FIRST_DEPTH)):
            self._look_up(batch)
            for key in batch:
                is_allowed = key not in had if allowed is None else key in allowed
                if is_allowed and key not in self.pinned:
                    yield key

    def _read(self, depth: int, start: int) -> list[Scored]:
        entries = self._ranked.top(depth)[start:]
        self._look_up([key for key, _ in entries])
        return entries

    def _look_up(self, keys: list[str]) -> None:
        if self._by_category:
            self._categories.update(zip(keys, self._grouping.categories(keys), strict=True))
