"""A caller's history and anchors, reduced to one entry for each item."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices, LineKind, Query
from django_recs.engine.data.arrays import run_starts
from django_recs.engine.data.clock import Clock, recency
from django_recs.engine.features.catalogue import Memberships

# By ``LineKind``: a purchase, a cart, a view.
KIND_WEIGHTS = np.array([1.0, 0.5, 0.25], np.float32)
LASTING_DAYS = 60
FRESH_DAYS = 7


@dataclass(frozen=True, slots=True)
class AgedHistory:
    """History lines on the shop's clock."""

    item: Indices
    age: Floats
    quantity: Floats
    kind: NDArray[np.int8]

    @classmethod
    def read(cls, query: Query, clock: Clock, size: int) -> Self:
        history = query.history
        if history is None:
            nothing = np.empty(0, np.float32)
            return cls(np.empty(0, np.intp), nothing, nothing, np.empty(0, np.int8))
        ages = clock.ages(history.time, query.now, today=clock.day(query.now))
        events = cls(history.product.astype(np.intp), ages, history.quantity, history.kind)
        known = (events.item >= 0) & (events.item < size)
        return events if known.all() else events.select(known)

    def select(self, chosen: NDArray[np.bool_] | Indices) -> Self:
        return type(self)(
            self.item[chosen], self.age[chosen], self.quantity[chosen], self.kind[chosen]
        )

    def purchases(self) -> Self:
        return self.select(self.kind == LineKind.PURCHASE.value) if self.kind.any() else self

    def by_category(self, memberships: Memberships) -> Self:
        categories, counts = memberships.of(self.item)
        return type(self)(
            categories,
            self.age.repeat(counts),
            self.quantity.repeat(counts),
            self.kind.repeat(counts),
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class Profile:
    """The items that a caller has bought, viewed or is looking at, and how much each says."""

    # Ascending, each once. An anchor is the page's product, or in the cart.
    items: Indices
    bought: NDArray[np.bool_]
    anchor: NDArray[np.bool_]
    # How much each item says of the caller's lasting taste, and of their present interest.
    lasting: Floats
    fresh: Floats
    idle_days: float
    # log(1 + days since each was last met), ascending.
    log_ages: Floats

    @classmethod
    def of(cls, events: AgedHistory, anchors: Indices) -> Self:
        idle_days = float(events.age.min()) if len(events.age) else 0.0
        weights = KIND_WEIGHTS.take(events.kind)
        # Age counts from the caller's last visit, so that someone long away still has a taste.
        age = events.age - idle_days
        lasting = weights * recency(age, LASTING_DAYS)
        fresh = weights * recency(age, FRESH_DAYS) ** 2
        item, ages, bought = events.item, events.age, events.kind == LineKind.PURCHASE.value
        if len(anchors):
            ones = np.ones(len(anchors), np.float32)
            item = np.concatenate([item, anchors])
            lasting, fresh = np.concatenate([lasting, ones]), np.concatenate([fresh, ones])
            ages = np.concatenate([ages, ones - 1])
            bought = np.concatenate([bought, ones == 0])
        order = item.argsort()
        item = item[order]
        starts = run_starts(item)
        items = item[starts]
        anchor = np.zeros(len(items), np.bool_)
        anchor[items.searchsorted(anchors)] = True
        return cls(
            items=items,
            bought=np.logical_or.reduceat(bought[order], starts),
            anchor=anchor,
            lasting=np.maximum.reduceat(lasting[order], starts),
            fresh=np.maximum.reduceat(fresh[order], starts),
            idle_days=idle_days,
            log_ages=np.log1p(np.sort(np.minimum.reduceat(ages[order], starts))),
        )
