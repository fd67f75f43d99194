"""The blend for ``buy_again``: a customer's own purchases, by their rhythm."""

import math

import numpy as np

from django_recs.engine.arrays import run_starts
from django_recs.engine.profile import Events
from django_recs.engine.results import Explanation, Picks, Reason, Scope, scores_of, shares_of
from django_recs.engine.scorer import Scorer
from django_recs.engine.signals import HALF_LIVES, REORDER, SALES_FLOOR

DECAY = -1 / np.array(HALF_LIVES, np.float32)[:, None]
# The interval that is assumed of a product bought once.
USUAL_INTERVAL = 30.0


class Reorder:
    """A customer's products, and their signals. A visit is a day with a purchase."""

    def __init__(self, purchases: Events, scope: Scope) -> None:
        idle_days = float(purchases.age.min())
        day = np.rint(purchases.age - idle_days).astype(np.intp)
        visits = np.bincount(day).nonzero()[0]
        keys = purchases.item * (visits[-1] + 1) + day
        order = keys.argsort()
        # One entry for each product and visit; a product's latest comes first.
        entries = run_starts(keys[order])
        quantity = np.add.reduceat(purchases.quantity[order], entries)
        item, day = purchases.item[order[entries]], day[order[entries]]
        age = (day + idle_days).astype(np.float32)
        starts = run_starts(item)
        ends = np.append(starts[1:], len(item))
        times, since, since_first = ends - starts, age[starts], age[ends - 1]
        interval = np.where(
            times > 1, (since_first - since) / np.maximum(times - 1, 1), USUAL_INTERVAL
        )
        counts = np.array(
            [
                times,
                np.add.reduceat(np.log1p(quantity.clip(0, 1000)), starts) / times + SALES_FLOOR,
                *np.add.reduceat(np.exp2(np.maximum(DECAY * age, -60)), starts, axis=1)
                + SALES_FLOOR,
                since + 1,
                since_first + 1,
                visits.searchsorted(day[starts]) + 1,
                times / (visits.searchsorted(day[ends - 1]) + 2),
                interval,
                # Highest when the usual interval has just passed; a lapsed habit fades slowly.
                np.minimum((since + 1) / (interval + 1), np.sqrt((interval + 1) / (since + 1))),
            ],
            np.float32,
        )
        allowed = scope.allows(item[starts])
        self.items = item[starts][allowed]
        caller = [math.log(len(starts)), math.log(len(visits)), math.log1p(idle_days)]
        self.signals = np.empty((len(REORDER), len(self.items)), np.float32)
        self.signals[: len(counts)] = np.log(counts[:, allowed])
        self.signals[len(counts) : -len(caller)] = scope.items.sales.take(self.items, axis=0).T
        self.signals[-len(caller) :] = np.array(caller)[:, None]


class ReorderPicks(Picks):
    def __init__(self, found: Reorder, scorer: Scorer) -> None:
        super().__init__(found.items, scores_of(scorer.logits(found.signals)))
        self._found, self._scorer = found, scorer

    def reasons(self, slots: list[int]) -> list[Reason]:
        return [Reason("buy_again")] * len(slots)

    def explain(self, slot: int) -> Explanation:
        shares = shares_of(self._scorer, REORDER, self._found.signals, slot)
        return Explanation(shares, [(int(self.items[slot]), 1.0)])
