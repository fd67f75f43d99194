"""The purchases in an export, one row at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from django.utils.timezone import get_default_timezone

from django_recs.importing.csvfile import CsvFile
from django_recs.importing.dates import DateReader
from django_recs.importing.layouts import SHOPIFY, simplify
from django_recs.importing.options import ImportRefused, ReadOptions
from django_recs.importing.values import Convention, clean_id, is_blank, number_readings

CACHE_SIZE = 65_536
EXAMPLE_COUNT = 3
MAX_QUANTITY = 10**9
RETURNED, CANCELLED = "returned", "cancelled"
VOID_STATUSES = {
    **dict.fromkeys(["return", "returned", "refund", "refunded", "restocked"], RETURNED),
    **dict.fromkeys(["cancelled", "canceled", "void", "voided", "failed", "expired"], CANCELLED),
    **dict.fromkeys(["view", "cart"], "not a purchase"),
}


class OrderRow(NamedTuple):
    """One purchase, in the file's own ids. ``line`` is its line number in the file."""

    # "" for a guest. An e-mail is in lower case.
    customer: str
    product: str
    # Where the file names no order, it is the customer's day.
    order: str
    # Always with a time zone.
    date: datetime
    quantity: float
    title: str
    price: Decimal | None
    line: int


class OrderReader:
    """Iterate it for the purchases; ``skipped`` then counts the other rows by reason."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.table = CsvFile(path, options)
        self.skipped: Counter[str] = Counter()
        # The first few lines skipped for each reason.
        self.examples: defaultdict[str, list[str]] = defaultdict(list)
        self._options = options
        self._void_statuses = VOID_STATUSES | {
            simplify(status): f"status {status}" for status in options.skip_statuses
        }
        zone = options.timezone or get_default_timezone()
        self._dates = DateReader(partial(self._cells, "date"), options.date_order, zone)

    def __iter__(self) -> Iterator[OrderRow]:
        self.skipped.clear()
        self.examples.clear()
        read_product = lru_cache(CACHE_SIZE)(clean_id)
        read_status = lru_cache(CACHE_SIZE)(self._void_reason)
        read_quantity = lru_cache(CACHE_SIZE)(partial(_quantity, self._numbers("quantity")))
        read_price = lru_cache(CACHE_SIZE)(self._numbers("price").read)
        details, is_shopify = self._options.details, self.table.layout is SHOPIFY
        cancelled_prefixes = self.table.layout.cancelled_prefixes
        heading: tuple[str, ...] = ()
        order = customer = ""
        date = None
        line = 0
        rows = self.table.rows(
            "order", "customer", "date", "product", "quantity", "status", "title", "price"
        )
        try:
            void_orders = self._void_orders() if is_shopify else {}
            for line, cells in rows:
                _, _, _, product_cell, quantity_cell, status, title, price = cells
                # Shopify leaves the SKU of many products empty.
                product = read_product(product_cell) or (title.strip() if is_shopify else "")
                if cells[:3] != heading:
                    heading = cells[:3]
                    try:
                        order, customer, date = self._read_order(heading, order, customer, date)
                    except ValueError:
                        if product:
                            raise
                        # A row of totals or a footnote.
                        heading, order = (), ""
                    void = void_orders.get(order) or (
                        CANCELLED if order.startswith(cancelled_prefixes) else None
                    )
                if not product:
                    if "".join(cells).strip():
                        self.skip("no product", line)
                elif reason := void or read_status(status):
                    self.skip(reason, line)
                elif date is None:
                    self.skip("no date", line)
                elif (quantity := read_quantity(quantity_cell)) <= 0:
                    self.skip(RETURNED if quantity else "quantity of zero", line)
                else:
                    yield OrderRow(
                        customer,
                        product,
                        order or _unnumbered_order(customer, product, date),
                        date,
                        quantity,
                        title.strip() if details else "",
                        read_price(price) if details else None,
                        line,
                    )
        except ValueError as error:
            raise ImportRefused(f"Line {line}: {error}") from error

    def skip(self, reason: str, line: int, value: str = "") -> None:
        self.skipped[reason] += 1
        if self.skipped[reason] <= EXAMPLE_COUNT:
            self.examples[reason].append(f"line {line} ({value})" if value else f"line {line}")

    def _read_order(
        self, cells: tuple[str, ...], order: str, customer: str, date: datetime | None
    ) -> tuple[str, str, datetime | None]:
        """A row's order, customer and date. An order's later rows may leave the last two out."""
        order_cell, customer_cell, date_cell = cells
        previous, order = order, "" if is_blank(order_cell) else clean_id(order_cell)
        if not order or order != previous:
            customer, date = "", None
        if not is_blank(customer_cell):
            customer = clean_id(customer_cell.lower() if "@" in customer_cell else customer_cell)
        if not is_blank(date_cell):
            date = self._dates.read(date_cell)
        return order, customer, date

    def _void_reason(self, status: str) -> str | None:
        # WooCommerce writes wc-cancelled.
        known = self._void_statuses
        return known.get(simplify(status)) or known.get(simplify(status).removeprefix("wc"))

    def _void_orders(self) -> dict[str, str]:
        """Found in a pass of their own, since sorting parts an order's lines from its first."""
        return {
            clean_id(order): reason
            for _, (order, payment, cancelled) in self.table.rows("order", "payment", "cancelled")
            if (reason := self._void_reason(payment) if is_blank(cancelled) else CANCELLED)
        }

    def _numbers(self, role: str) -> Convention[Decimal]:
        return Convention(
            lru_cache(CACHE_SIZE)(number_readings),
            partial(self._cells, role),
            doubt="decimals or thousands?",
            flag="--decimal",
            chosen=self._options.decimal,
        )

    def _cells(self, role: str) -> Iterator[str]:
        return (cells[0] for _, cells in self.table.rows(role, role))


def read_orders(path: str | PathLike[str], options: ReadOptions | None = None) -> OrderReader:
    """Raises ``ImportRefused``: at once for a bad header, and while iterating for a bad row."""
    return OrderReader(Path(path), options or ReadOptions())


def _unnumbered_order(customer: str, product: str, date: datetime) -> str:
    """The same in every export. Nothing says what else a guest bought, so a row stands alone."""
    return f"{customer} on {date.date()}" if customer else f"{product} at {date}"


def _quantity(numbers: Convention[Decimal], text: str) -> float:
    if is_blank(text):
        return 1.0
    quantity = numbers.read(text)
    if quantity is None or abs(quantity) > MAX_QUANTITY:
        raise ValueError(f"{text!r} is not a quantity, which is a number up to {MAX_QUANTITY:,}.")
    return float(quantity)
