"""Customers with personal lists against those held out, by all that each has ordered since."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any, Self

from django_recs.db.bulk import KEYS_PER_QUERY, primary
from django_recs.models import Participant
from django_recs.results.orders import lines_of
from django_recs.serving import holdout
from django_recs.shop import Shop

# With fewer buyers in either group, a mean is too far from normal for its interval to hold.
MIN_GROUP_BUYERS = 30
# A normal value lies within this many standard deviations of its mean 95 times in 100.
Z = 1.96


@dataclass
class GroupSums:
    """Sums over one group's customers of what each ordered; those who ordered nothing add zero."""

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
class Comparison:
    """The two groups' orders for each customer or, with a currency, their revenue in it."""

    currency: str | None
    served: GroupSums
    held_out: GroupSums

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        served, held_out = GroupSums(**stored["served"]), GroupSums(**stored["held_out"])
        return cls(currency=stored["currency"], served=served, held_out=held_out)

    @property
    def difference(self) -> float:
        return self.served.mean - self.held_out.mean

    @property
    def interval(self) -> tuple[float, float]:
        """Where the true difference lies with 95% confidence (Welch's, for large samples)."""
        margin = Z * math.sqrt(self.served.variance_of_mean + self.held_out.variance_of_mean)
        return self.difference - margin, self.difference + margin

    @property
    def verdict(self) -> str:
        if min(self.served.buyers, self.held_out.buyers) < MIN_GROUP_BUYERS:
            return "too_little_data"
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "unclear"


def compare(shop: Shop, share: int, since: int) -> list[Comparison]:
    """Orders first. A customer's orders count from their first list, or from ``since``."""
    # By currency, and by whether the group is the one held out.
    sums: dict[tuple[str | None, bool], GroupSums] = defaultdict(GroupSums)
    sizes: Counter[bool] = Counter()
    rows = primary(Participant).filter(share=share).order_by("customer")
    entries, after = rows.values_list("customer", "timestamp"), ""
    while entered := dict(entries.filter(customer__gt=after)[:KEYS_PER_QUERY]):
        after = next(reversed(entered))
        sizes.update(holdout.lot(customer) < share for customer in entered)
        for (customer, currency), value in _values(shop, entered, since).items():
            sums[currency, holdout.lot(customer) < share].add_buyer(value)
    return [
        Comparison(
            currency=currency,
            served=replace(sums[currency, False], customers=sizes[False]),
            held_out=replace(sums[currency, True], customers=sizes[True]),
        )
        for currency in [None, *sorted({name for name, _ in sums if name is not None})]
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
