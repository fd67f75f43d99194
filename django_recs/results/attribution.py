"""Credits an order line to the list in which its buyer last clicked the product."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from django_recs.db.bulk import batched, primary
from django_recs.models import Click, Earning
from django_recs.results.orders import DAY, PaidLine, lines_of
from django_recs.results.storing import day_of
from django_recs.shop import Shop

# A click earns an order that follows within this time.
WINDOW = 7 * DAY

Key = tuple[date, str, str]


def earnings(shop: Shop, since: int) -> list[Earning]:
    """For the days after that of ``since``."""
    orders: Counter[Key] = Counter()
    revenue: dict[Key, Decimal] = defaultdict(Decimal)
    first_day = day_of(since)
    clickers = primary(Click).order_by().values_list("customer", flat=True).distinct()
    for customers in batched(list(clickers)):
        counted = set()
        for line, list_name in _credited(shop, list(customers), since):
            if (day := day_of(line.timestamp)) > first_day:
                for name in (list_name, Earning.ALL_LISTS):
                    revenue[day, name, line.currency] += line.amount
                    orders[day, name, line.currency] += (line.order, name) not in counted
                    counted.add((line.order, name))
    return [
        Earning(day=key[0], list_name=key[1], currency=key[2], orders=orders[key], revenue=amount)
        for key, amount in revenue.items()
    ]


def _credited(shop: Shop, customers: list[str], since: int) -> Iterator[tuple[PaidLine, str]]:
    clicks: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    rows = primary(Click).filter(customer__in=customers).order_by("-timestamp", "-pk")
    for click in rows:
        clicks[click.customer, click.product].append((click.timestamp, click.list_name))
    for line in lines_of(shop, customers, since):
        for timestamp, list_name in clicks.get((line.customer, line.product), ()):
            if 0 <= line.timestamp - timestamp <= WINDOW:
                yield line, list_name
                break
