"""The stored counts of a period, by list and by day."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

from django_recs.db.bulk import primary
from django_recs.models import Earning, Tally
from django_recs.results.storing import day_of
from django_recs.shop import clock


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
