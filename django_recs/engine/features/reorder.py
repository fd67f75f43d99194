"""The blend for ``buy_again``: a customer's own purchases, by their rhythm."""

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import run_starts
from django_recs.engine.features.profile import AgedHistory, Profile
from django_recs.engine.features.signals import (
    HALF_LIVES,
    REORDER,
    SALES_FLOOR,
    VISIT_HALF_LIVES,
    certainty,
)
from django_recs.engine.features.taste import Taste
from django_recs.engine.ranking.results import (
    AllowedItems,
    Explanation,
    Picks,
    Reason,
    scores_of,
    shares_of,
)
from django_recs.engine.ranking.scorer import Scorer

DAILY_DECAY = -1 / np.array(HALF_LIVES, np.float32)[:, None]
VISIT_DECAY = -1 / np.array(VISIT_HALF_LIVES, np.float32)[:, None]
# The interval that is assumed of a product bought once.
USUAL_INTERVAL = 30.0
MAX_QUANTITY = 1000


class Reorder:
    """A customer's products, and their signals. A visit is a day with a purchase."""

    def __init__(self, purchases: AgedHistory, scope: AllowedItems, order_share: Floats) -> None:
        idle_days = float(purchases.age.min())
        day = np.rint(purchases.age - idle_days).astype(np.intp)
        visits = np.bincount(day).nonzero()[0]
        own, habits = _habits(purchases, day, visits, idle_days)
        allowed = scope.allows(own)
        self.items, habits = own[allowed], habits[:, allowed]
        usual = order_share[self.items]
        products = scope.items
        taste = Taste(Profile.of(purchases, own[:0]), products)
        affinity = products.project("svd.items", self.items, taste.vectors)
        caller = np.log([len(own), len(visits), idle_days + 1], dtype=np.float32)
        # In the order of ``signals.REORDER``.
        self.signals: Floats = np.concatenate(
            [
                np.log(habits),
                certainty(habits[:1] / (len(visits) + 3) - usual, 0.5),
                affinity * products.inverse_length[self.items],
                products.sales.take(self.items, axis=0).T,
                caller[:, None].repeat(len(self.items), axis=1),
            ]
        )


def _habits(
    purchases: AgedHistory, day: Indices, visits: Indices, idle_days: float
) -> tuple[Indices, Floats]:
    """The distinct products, and positive measures of how each is bought."""
    keys = purchases.item * (visits[-1] + 1) + day
    order = keys.argsort()
    # One entry for each product and visit; a product's latest comes first.
    entries = run_starts(keys[order])
    quantity = np.add.reduceat(purchases.quantity[order], entries).clip(0, MAX_QUANTITY)
    item, day = purchases.item[order[entries]], day[order[entries]]
    age, visit = (day + idle_days).astype(np.float32), visits.searchsorted(day)
    starts = run_starts(item)
    ends = np.append(starts[1:], len(item))

    def decayed(exponents: Floats) -> Floats:
        totals: Floats = np.add.reduceat(np.exp2(np.maximum(exponents, -60)), starts, axis=1)
        return totals + SALES_FLOOR

    times, since, since_first = ends - starts, age[starts], age[ends - 1]
    interval = np.where(times > 1, (since_first - since) / np.maximum(times - 1, 1), USUAL_INTERVAL)
    measures = [
        times,
        np.add.reduceat(np.log1p(quantity), starts) / times + SALES_FLOOR,
        *decayed(DAILY_DECAY * age),
        *decayed(VISIT_DECAY * visit.astype(np.float32)),
        # A product that makes up much of a small order is what the customer came for.
        np.add.reduceat(1 / np.bincount(visit)[visit], starts),
        since + 1,
        since_first + 1,
        visit[starts] + 1,
        times / (visit[ends - 1] + 2),
        interval,
        # Highest when the usual interval has just passed; a lapsed habit fades slowly.
        np.minimum((since + 1) / (interval + 1), np.sqrt((interval + 1) / (since + 1))),
    ]
    return item[starts], np.array(measures, np.float32)


class ReorderPicks(Picks):
    def __init__(self, found: Reorder, scorer: Scorer) -> None:
        super().__init__(found.items, scores_of(scorer.logits(found.signals)))
        self._found, self._scorer = found, scorer

    def reasons(self, slots: list[int]) -> list[Reason]:
        return [Reason("buy_again")] * len(slots)

    def explain(self, slot: int) -> Explanation:
        shares = shares_of(self._scorer, REORDER, self._found.signals, slot)
        return Explanation(shares, [(int(self.items[slot]), 1.0)])
