"""Customers' recent order lines, with what was paid for them."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import NamedTuple

from django.db.models import DateTimeField, F, Value

from django_recs.mirror.customers import lines_of_customers
from django_recs.mirror.lines import counted_lines, line_values, read_lines
from django_recs.shop import Shop
from django_recs.shop.clock import DAY


class PaidLine(NamedTuple):
    """An order line with its price, which the app's own copy of the purchases lacks."""

    customer: str
    order: str
    product: str
    timestamp: int
    amount: Decimal
    currency: str


def lines_of(shop: Shop, customers: Collection[str], since: int) -> Iterator[PaidLine]:
    """Found by customer and not by date, which may have no index."""
    schema = shop.schema
    values = line_values(schema)
    # An order dated only by its day may have been placed at the end of it.
    late = 0 if isinstance(schema.date.key_field, DateTimeField) else DAY - 1
    rows = (
        counted_lines(shop)
        .alias(recs_timestamp=values["timestamp"])
        # A day early: the database may keep the clock of another time zone.
        .filter(recs_timestamp__gte=since - late - DAY)
        .order_by()
    )
    columns = [
        F(schema.amount.lookup) if schema.amount else Value(0),
        F(schema.currency.lookup) if schema.currency else Value(""),
    ]
    for batch in lines_of_customers(schema, rows, wanted := set(customers)):
        for line in read_lines(schema, batch, *columns):
            if line.customer in wanted and (timestamp := line.timestamp + late) >= since:
                paid, currency = line.extra
                keys = line.customer, line.order, line.product
                yield PaidLine(*keys, timestamp, Decimal(str(paid or 0)), currency or "")
