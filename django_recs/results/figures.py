"""The figures on the results page: a period's totals, and the hold-out's comparison."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Self

from django_recs.db.bulk import primary
from django_recs.models import Earning, Tally
from django_recs.results.counting import day_of
from django_recs.shop import clock

# With fewer buyers in either group, a mean is too far from normal for its interval to hold.
MIN_GROUP_BUYERS = 30
# A normal value lies within this many standard deviations of its mean 95 times in 100.
Z = 1.96


@dataclass
class ListTotals:
    """What some lists earned on some days."""

    impressions: int = 0
    clicks: int = 0
    orders: int = 0
    # By currency.
    revenue: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    @property
    def click_percentage(self) -> float | None:
        return 100 * self.clicks / self.impressions if self.impressions else None

    @property
    def revenues(self) -> list[tuple[str, Decimal]]:
        return sorted(self.revenue.items())

    def add(self, row: Tally | Earning) -> None:
        if isinstance(row, Tally):
            self.impressions += row.impressions
            self.clicks += row.clicks
        else:
            self.orders += row.orders
            self.revenue[row.currency] += row.revenue


class PeriodTotals:
    """The last days' totals. ``by_day`` and ``total`` are of one list, or by default of all."""

    def __init__(self, days: int, list_name: str = Earning.ALL_LISTS) -> None:
        today = day_of(clock.now())
        period = [today - timedelta(days=back) for back in reversed(range(days))]
        self.total = ListTotals()
        self.by_list: dict[str, ListTotals] = defaultdict(ListTotals)
        self.by_day: dict[date, ListTotals] = {day: ListTotals() for day in period}
        within = {"day__range": (period[0], today)}
        rows: list[Tally | Earning] = [*primary(Tally).filter(**within)]
        rows += primary(Earning).filter(**within)
        for row in rows:
            if row.list_name:
                self.by_list[row.list_name].add(row)
            if row.list_name == list_name or (not list_name and isinstance(row, Tally)):
                self.total.add(row)
                self.by_day[row.day].add(row)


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
