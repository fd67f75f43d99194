"""What an export's rows record, one row at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

from django_recs.importing.cell_values import (
    Convention,
    DateReader,
    clean_id,
    is_blank,
    is_nobody,
    number_readings,
    simplify,
)
from django_recs.importing.csvfile import CsvFile
from django_recs.importing.layouts import (
    CANCELLATION,
    CANCELLED,
    EVENTS,
    NO_PURCHASE,
    PURCHASE,
    RETURN,
    RETURNED,
    Statuses,
    kind_of,
)
from django_recs.importing.read_options import ImportRefused, ReadOptions

CACHE_SIZE = 65_536
EXAMPLE_COUNT = 3
MAX_QUANTITY = 10**9

_PART = "part of another line"
_ORDER_ROLES = ("date", "time", "zone", "order", "customer", "email")
_NO_ORDER_CELLS = ("",) * len(_ORDER_ROLES)
_NUMBER_ROLES = ("quantity", "returned", "price", "total")
_LINE_ROLES = ("product", "title", "parent", "kind", "status", *_NUMBER_ROLES)
# As in "USD 4.00", "CA$4.00" and "4,00 kr".
_CURRENCY = re.compile(r"^[^\W\d]{1,3}\b|\b[^\W\d]{1,3}$")
_TOTALS = frozenset({"total", "totals", "subtotal", "grandtotal", "sum"})


class OrderRow(NamedTuple):
    """One purchase, in the file's own ids. ``line`` is its line number in the file."""

    # "" for a guest. An e-mail address is in lower case.
    customer: str
    product: str
    # Where the file names no order, it is the customer's day.
    order: str
    # Always with a time zone.
    date: datetime
    # Negative for a return, if those were asked for.
    quantity: float
    title: str
    price: Decimal | None
    line: int


class FileOrder(NamedTuple):
    """What the rows of one order share. The customer's id and address may be empty."""

    number: str
    customer: str
    email: str
    date: datetime


# A row's kind, order, product, quantity, title, price and line. Naming them would slow an import.
FileRow: TypeAlias = tuple[str, FileOrder, str, float, str, Decimal | None, int]


class OrderReader:
    """Iterate it for the purchases; ``skipped`` then counts the other rows by reason."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.file = CsvFile(path, options)
        self.columns = self.file.columns
        self.statuses = Statuses(self.columns.layout.statuses, options.skip_statuses)
        self.skipped: Counter[str] = Counter()
        # The first few lines skipped for each reason.
        self.examples: defaultdict[str, list[str]] = defaultdict(list)
        self._options = options
        self._dates = DateReader(
            partial(self._cells, "date"), options, usual_order=self.columns.layout.date_order
        )
        self._numbers = {role: self._convention(role) for role in _NUMBER_ROLES}

    def __iter__(self) -> Iterator[OrderRow]:
        unwanted = dict.fromkeys(EVENTS, NO_PURCHASE)
        if not self._options.returns:
            unwanted |= {RETURN: RETURNED, CANCELLATION: CANCELLED}
        # In a shop's export, only the address joins an account's orders to its guest orders.
        by_email = self.columns.layout.foreign_ids
        for kind, order, product, quantity, title, price, line in self.rows():
            if kind in unwanted:
                self.skip(unwanted[kind], line)
            else:
                number, customer, email, date = order
                buyer = (email or customer) if by_email else (customer or email)
                yield OrderRow(buyer, product, number, date, quantity, title, price, line)

    def rows(self) -> Iterator[FileRow]:
        """Every row that counts, whatever its kind."""
        self.skipped.clear()
        self.examples.clear()
        read_product = lru_cache(CACHE_SIZE)(self._read_product)
        read_sale = lru_cache(CACHE_SIZE)(self._read_sale)
        read_price = lru_cache(CACHE_SIZE)(self._read_price)
        details, prefixes = self._options.details, self.columns.layout.cancellation_prefixes
        order: FileOrder | None = None
        order_cells: tuple[str, ...] = ()
        first_status, void, is_cancellation, line = "", "", False, 0
        # With no column of parents, only its place tells a variant's row from a line.
        by_place = self.columns.layout.repeats_variants and "parent" not in self.columns.positions
        above: tuple[str, str] | None = None
        try:
            void_orders = self._void_orders()
            for line, cells in self.file.rows(*_ORDER_ROLES, *_LINE_ROLES):
                own_cells = cells[:6]
                sku, title, parent, kind, status, quantity, returned, price, total = cells[6:]
                product, reason = read_product(sku, title, parent, status)
                if own_cells == _NO_ORDER_CELLS:
                    reason = reason or ("" if self._continues(product, quantity) else "no date")
                elif own_cells != order_cells:
                    try:
                        order, order_cells = self._read_order(own_cells, order), own_cells
                    except ValueError:
                        if product:
                            raise
                        # A row of totals or a footnote.
                        order, order_cells = None, ()
                    if order:
                        void = void_orders.get(order.number, "")
                        is_cancellation = order.number.startswith(prefixes)
                # Where only an order's first row has its date, only that row has its status.
                if own_cells[0]:
                    first_status = status
                if by_place and order and not reason:
                    here = (order.number, product)
                    reason, above = (_PART, None) if here == above else ("", here)
                if reason or void or not order:
                    if "".join(cells).strip():
                        self.skip(reason or (void if order else "no date"), line)
                    continue
                kind, units, reason = read_sale(
                    CANCELLATION if is_cancellation else kind,
                    status or first_status,
                    quantity,
                    returned,
                )
                if reason:
                    self.skip(reason, line)
                    continue
                yield (
                    kind,
                    order if order.number else _own_order(order, product),
                    product,
                    units,
                    title.strip() if details else "",
                    read_price(price, total, quantity) if details else None,
                    line,
                )
        except ValueError as error:
            raise ImportRefused(f"Line {line}: {error}") from error

    def skip(self, reason: str, line: int, value: str = "") -> None:
        self.skipped[reason] += 1
        if self.skipped[reason] <= EXAMPLE_COUNT:
            self.examples[reason].append(f"line {line} ({value})" if value else f"line {line}")

    def _read_order(self, cells: tuple[str, ...], previous: FileOrder | None) -> FileOrder | None:
        """Reads a row's order, or None if it has no date. Later rows may give only a number."""
        day, time, zone, number, customer, emails = cells
        number = "" if is_blank(number) else clean_id(number)
        customer = _read_customer(customer)
        email = emails and next(filter(None, map(_read_customer, emails.split("\n"))), "")
        date = None if is_blank(day) else self._dates.read(day, time, zone)
        if previous and number and number == previous.number:
            customer, email = customer or previous.customer, email or previous.email
            date = date or previous.date
        if date is None:
            return None
        if not number and (customer or email):
            number = f"{customer or email} on {date.date()}"
        return FileOrder(number, customer, email, date)

    def _continues(self, product: str, quantity: str) -> bool:
        """Whether a row with nothing about an order belongs to the order above it."""
        roles = self.columns.positions
        has_quantity = bool(quantity) or "quantity" not in roles
        return "order" in roles and has_quantity and simplify(product) not in _TOTALS

    def _read_product(self, sku: str, title: str, parent: str, status: str) -> tuple[str, str]:
        """The product, and the reason to skip the row if there is one."""
        product = clean_id(sku)
        if not is_nobody(parent):
            return product, _PART
        if self.columns.title_is_product and (is_blank(sku) or sku == title):
            product = clean_id(title)
            not_products = set(map(simplify, self.columns.layout.not_products))
            if not not_products.isdisjoint(map(simplify, [title, *status.split("\n")])):
                return product, "a tip or another payment"
        return product, "" if product else "no product"

    def _read_sale(
        self, kind: str, status: str, quantity: str, returned: str
    ) -> tuple[str, float, str]:
        """The row's kind, its units, and the reason to skip it if there is one."""
        statuses = status.split("\n")
        reason = self.statuses.reason_to_skip([*statuses, kind])
        kind = kind_of(kind, statuses)
        if kind in EVENTS or reason not in ("", RETURNED):
            return kind, 1, reason
        units = 1.0 if is_blank(quantity) else self._read_units("quantity", quantity)
        if not units:
            return kind, 0, reason or "quantity of zero"
        if units < 0 or kind != PURCHASE:
            return RETURN if kind == PURCHASE else kind, -abs(units), ""
        for text in returned.split("\n"):
            units -= 0 if is_blank(text) else abs(self._read_units("returned", text))
        return kind, units, reason if units > 0 else RETURNED

    def _read_units(self, role: str, text: str) -> float:
        units = self._numbers[role].read(text)
        if units is None or abs(units) > MAX_QUANTITY:
            raise ValueError(f"{text!r} is not a quantity: a number up to {MAX_QUANTITY:,}.")
        return float(units)

    def _read_price(self, price: str, total: str, quantity: str) -> Decimal | None:
        if price:
            return self._numbers["price"].read(_CURRENCY.sub("", price))
        paid = self._numbers["total"].read(_CURRENCY.sub("", total))
        return paid and paid / (self._numbers["quantity"].read(quantity) or 1)

    def _void_orders(self) -> dict[str, str]:
        """Returns why each cancelled or refunded order is skipped, by its number.

        It takes a pass of its own, as in a sorted file the row that says so may come last.
        """
        if self.columns.positions.keys().isdisjoint(["order status", "cancelled"]):
            return {}
        reason_for = lru_cache(CACHE_SIZE)(
            lambda text: self.statuses.reason_to_skip(text.split("\n"))
        )
        void = {}
        for line, (number, status, cancelled) in self.file.rows(
            "order", "order status", "cancelled"
        ):
            reason = number and (reason_for(status) if is_blank(cancelled) else CANCELLED)
            if reason:
                try:
                    void[clean_id(number)] = reason
                except ValueError as error:
                    raise ImportRefused(f"Line {line}: {error}") from error
        return void

    def _convention(self, role: str) -> Convention[Decimal]:
        return Convention(
            lru_cache(CACHE_SIZE)(number_readings),
            partial(self._cells, role),
            doubt="decimals or thousands?",
            flag="--decimal",
            chosen=self._options.decimal,
        )

    def _cells(self, role: str) -> Iterator[str]:
        return (cell for _, cells in self.file.rows(role, role) for cell in cells[0].split("\n"))


def read_orders(path: str | PathLike[str], options: ReadOptions | None = None) -> OrderReader:
    """Opens an export. A bad header raises ``ImportRefused`` at once, a bad row when it is read."""
    return OrderReader(Path(path), options or ReadOptions())


def _read_customer(text: str) -> str:
    return "" if is_nobody(text) else clean_id(text.lower() if "@" in text else text)


def _own_order(order: FileOrder, product: str) -> FileOrder:
    """Makes a row its own order, for a guest with no order number."""
    return order._replace(number=f"{product} at {order.date}")
