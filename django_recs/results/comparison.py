"""Customers with personal lists against those held out, by all that each has ordered since."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Self

from django_recs.db.bulk import KEYS_PER_QUERY, primary
from django_recs.models import Participant
from django_recs.results.orders import lines_of
from django_recs.serving import holdout
from django_recs.shop import Shop

# With fewer buyers in either group, a mean is too far from normal for its interval to hold.
MIN_BUYERS = 30
# For 95%.
Z = 1.96


@dataclass
class Group:
    """Running sums of one value for each customer."""

    customers: int = 0
    buyers: int = 0
    total: float = 0
    squares: float = 0

    def add_buyer(self, value: float) -> None:
        self.buyers += 1
        self.total += value
        self.squares += value * value

    @property
    def mean(self) -> float:
        return self.total / max(self.customers, 1)

    @property
    def variance_of_mean(self) -> float:
        spread = max(self.squares - self.total * self.mean, 0)
        return spread / max(self.customers * (self.customers - 1), 1)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """Orders for each customer; or, with a currency, revenue."""

    currency: str | None
    served: Group
    held_out: Group

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        served, held_out = Group(**stored["served"]), Group(**stored["held_out"])
        return cls(currency=stored["currency"], served=served, held_out=held_out)

    @property
    def is_revenue(self) -> bool:
        return self.currency is not None

    @property
    def difference(self) -> float:
        return self.served.mean - self.held_out.mean

    @property
    def interval(self) -> tuple[float, float]:
        """Welch's, for large samples."""
        margin = Z * math.sqrt(self.served.variance_of_mean + self.held_out.variance_of_mean)
        return self.difference - margin, self.difference + margin

    @property
    def verdict(self) -> str:
        if min(self.served.buyers, self.held_out.buyers) < MIN_BUYERS:
            return "too_little_data"
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "unclear"


def compare(shop: Shop, share: int, since: int) -> list[Measure]:
    """Orders first. A customer's orders count from their first list, or from ``since``."""
    groups: dict[str | None, tuple[Group, Group]] = defaultdict(lambda: (Group(), Group()))
    groups[None] = (Group(), Group())
    sizes: Counter[bool] = Counter()
    rows = primary(Participant).filter(share=share).order_by("customer")
    entries, after = rows.values_list("customer", "timestamp"), ""
    while entered := dict(entries.filter(customer__gt=after)[:KEYS_PER_QUERY]):
        after = next(reversed(entered))
        sizes.update(holdout.lot(customer) < share for customer in entered)
        for (customer, currency), value in _values(shop, entered, since).items():
            groups[currency][holdout.lot(customer) < share].add_buyer(value)
    for served, held_out in groups.values():
        served.customers, held_out.customers = sizes[False], sizes[True]
    return [
        Measure(currency=currency, served=groups[currency][0], held_out=groups[currency][1])
        for currency in sorted(groups, key=lambda currency: (currency is not None, currency))
    ]


def _values(shop: Shop, entered: dict[str, int], since: int) -> dict[tuple[str, str | None], float]:
    """By customer: their number of orders under None, and what they paid under each currency."""
    values: dict[tuple[str, str | None], float] = defaultdict(float)
    orders = set()
    for line in lines_of(shop, entered, max(since, min(entered.values()))):
        if line.timestamp >= entered[line.customer]:
            values[line.customer, None] += line.order not in orders
            orders.add(line.order)
            if shop.schema.amount:
                values[line.customer, line.currency] += float(line.amount)
    return values
