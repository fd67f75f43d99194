"""Credits an order line to the list in which its buyer last clicked the product."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from django_recs.db.bulk import batched, primary
from django_recs.models import Click, Earning
from django_recs.results.orders import PaidLine, lines_of
from django_recs.results.storing import day_of
from django_recs.shop import Shop
from django_recs.shop.clock import DAY

# A click earns an order that follows within this time.
WINDOW = 7 * DAY


def earnings(shop: Shop, since: int) -> list[Earning]:
    """What each list, and all lists together, earned on each day after that of ``since``."""
    found: dict[tuple[date, str, str], Earning] = {}
    clickers = primary(Click).order_by().values_list("customer", flat=True).distinct()
    for customers in batched(list(clickers)):
        counted = set()
        for line, clicked_in in _credited(shop, list(customers), since):
            for name in (clicked_in, Earning.ALL_LISTS):
                day, currency = day_of(line.timestamp), line.currency
                empty = Earning(day=day, list_name=name, currency=currency, orders=0, revenue=0)
                earning = found.setdefault((day, name, currency), empty)
                earning.revenue += line.amount
                earning.orders += (line.order, name) not in counted
                counted.add((line.order, name))
    return [earning for earning in found.values() if earning.day > day_of(since)]


def _credited(shop: Shop, customers: list[str], since: int) -> Iterator[tuple[PaidLine, str]]:
    """A click earns only the first order that follows it: a reorder is the customer's own idea."""
    clicks: dict[tuple[str, str], list[Click]] = defaultdict(list)
    for click in primary(Click).filter(customer__in=customers).order_by("-timestamp", "-pk"):
        clicks[click.customer, click.product].append(click)
    earned: dict[int, str] = {}
    # An order just before ``since`` may have used a click up.
    lines = lines_of(shop, customers, since - WINDOW)
    for line in sorted(lines, key=lambda line: (line.timestamp, line.order)):
        for click in clicks.get((line.customer, line.product), ()):
            if 0 <= line.timestamp - click.timestamp <= WINDOW:
                if earned.setdefault(click.pk, line.order) == line.order:
                    yield line, click.list_name
                break
