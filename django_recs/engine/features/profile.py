"""A caller's history and present context, reduced to one entry for each item."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import KIND_WEIGHTS, VISIT_SECONDS, Floats, Indices, LineKind, Query
from django_recs.engine.data.arrays import run_starts
from django_recs.engine.data.clock import Clock, recency
from django_recs.engine.features.catalogue import Memberships

# The ages at which a line counts half: for taste, for recent interest, and within a visit.
LASTING_DAYS = 60
FRESH_DAYS = 7
PRESENT_SECONDS = 120


@dataclass(frozen=True, slots=True)
class AgedHistory:
    """History lines on the shop's clock."""

    item: Indices
    age: Floats
    quantity: Floats
    kind: NDArray[np.int8]
    # Above zero for the lines of this visit, and highest for the latest.
    presence: Floats

    @classmethod
    def read(cls, query: Query, clock: Clock, size: int) -> Self:
        history = query.history
        if history is None:
            nothing = np.empty(0, np.float32)
            return cls(np.empty(0, np.intp), nothing, nothing, np.empty(0, np.int8), nothing)
        ages = clock.ages(history.time, query.now, today=clock.day(query.now))
        seconds = np.abs(query.now - history.time).astype(np.float32)
        presence = (seconds < VISIT_SECONDS) * recency(seconds, PRESENT_SECONDS)
        item = history.product.astype(np.intp)
        events = cls(item, ages, history.quantity, history.kind, presence)
        known = (item >= 0) & (item < size)
        return events if known.all() else events.select(known)

    def select(self, chosen: NDArray[np.bool_] | Indices, item: Indices | None = None) -> Self:
        return type(self)(
            self.item[chosen] if item is None else item,
            self.age[chosen],
            self.quantity[chosen],
            self.kind[chosen],
            self.presence[chosen],
        )

    def purchases(self) -> Self:
        return self.select(self.kind == LineKind.PURCHASE.value) if self.kind.any() else self

    def by_category(self, memberships: Memberships) -> Self:
        categories, counts = memberships.of(self.item)
        return self.select(np.arange(len(counts)).repeat(counts), categories)


@dataclass(frozen=True, kw_only=True, slots=True)
class Profile:
    """The items that a caller has bought, viewed or is looking at, and how much each says.

    The history and the present context are separate evidence. The context is the page's product
    and the cart, which are the anchors, and whatever else was met in this visit.
    """

    # Ascending, each once.
    items: Indices
    bought: NDArray[np.bool_]
    anchor: NDArray[np.bool_]
    # How much each item says of lasting taste, of recent interest, and of the present context.
    lasting: Floats
    fresh: Floats
    present: Floats
    # How often it was met: the lasting weights of its lines, added up.
    familiarity: Floats
    # Since the last line of the history.
    idle_days: float

    @classmethod
    def of(cls, events: AgedHistory, anchors: Indices) -> Self:
        bought = events.kind == LineKind.PURCHASE.value
        # A view joins the history once the visit is over, and a purchase at once.
        settled = bought | (events.presence == 0)
        idle_days = float(events.age[settled].min()) if settled.any() else 0.0
        # Age counts from the caller's last visit, so that someone long away still has a taste.
        age = np.maximum(events.age - idle_days, 0)
        kinds = KIND_WEIGHTS.take(events.kind)
        met = kinds * recency(age, LASTING_DAYS)
        columns = np.zeros((6, len(age) + len(anchors)), np.float32)
        columns[:5, : len(age)] = [
            met,
            met * settled,
            kinds * recency(age, FRESH_DAYS) ** 2 * settled,
            bought,
            kinds * events.presence,
        ]
        columns[4:, len(age) :] = 1
        item = np.concatenate([events.item, anchors])
        order = item.argsort()
        item, columns = item[order], columns.take(order, axis=1)
        starts = run_starts(item)
        lasting, fresh, ever_bought, present, anchor = np.maximum.reduceat(columns[1:], starts, 1)
        return cls(
            items=item[starts],
            bought=ever_bought > 0,
            anchor=anchor > 0,
            lasting=lasting,
            fresh=fresh,
            present=present,
            familiarity=np.add.reduceat(columns[0], starts),
            idle_days=idle_days,
        )

    @property
    def weights(self) -> Floats:
        """One weight for each item, for whatever does not keep history and context apart."""
        return self.lasting + self.present


def shares(*weights: Floats) -> Floats:
    """A row for each, scaled to add up to one. A row of zeros stays so."""
    rows = np.array(weights)
    rows /= rows.sum(axis=1, keepdims=True) + 1e-20
    return rows
