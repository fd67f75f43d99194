"""What an export's rows record, one row at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from django_recs.importing.cell_values import (
    JOINT,
    Convention,
    DateReader,
    clean_id,
    is_blank,
    is_nobody,
    is_set,
    number_readings,
    simplify,
)
from django_recs.importing.csvfile import CsvFile
from django_recs.importing.overlooked import COUNTED, check_overlooked
from django_recs.importing.read_options import NONE, ImportRefused, ReadOptions
from django_recs.importing.statuses import CANCELLED, KINDS, NO_PURCHASE, RETURNED, Kind, meaning_of

CACHE_SIZE = 65_536
EXAMPLE_COUNT = 3
MAX_QUANTITY = 10**9

_PART = "part of another line"
_ORDER_ROLES = ("date", "time", "zone", "order", "customer", "email")
_NUMBER_ROLES = ("quantity", "returned", "refunded", "net units", "price", "total")
_ITEM_ROLES = (*_NUMBER_ROLES, "cancelled", "kind", "product", "title", "parent")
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


class FileItem(NamedTuple):
    """The rest of a row. If it does not count, its ``kind`` is the reason."""

    kind: str
    product: str
    quantity: float = 1
    title: str = ""
    price: Decimal | None = None


class OrderReader:
    """Iterate it for the purchases; ``skipped`` then counts the other rows by reason."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.file = file = CsvFile(path, options)
        check_overlooked(file, options)
        self.columns, self._layout, self.options = file.columns, file.columns.layout, options
        self.skipped: Counter[str] = Counter()
        # The first few lines skipped for each reason.
        self.examples: defaultdict[str, list[str]] = defaultdict(list)
        self.counted_statuses: set[str] = set()
        chosen = {simplify(name): f"status {name}" for name in options.skip_statuses}
        chosen.pop(NONE, None)
        self._meaning_of = lru_cache(4096)(partial(meaning_of, own=self._layout.statuses | chosen))
        self._cached_sale = lru_cache(CACHE_SIZE)(self._read_sale)
        self._dates = DateReader(
            self.columns.name("date"), partial(file.cells, "date"), options, self._layout.date_order
        )
        numbers = partial(Convention, number_readings, flag="--decimal", chosen=options.decimal)
        self._numbers = {role: numbers(partial(file.cells, role)) for role in _NUMBER_ROLES}

    def __iter__(self) -> Iterator[OrderRow]:
        unwanted: dict[str, str] = {Kind.VIEW: NO_PURCHASE, Kind.CART: NO_PURCHASE}
        if not self.options.returns:
            unwanted |= {Kind.RETURN: RETURNED, Kind.CANCELLATION: CANCELLED}
        for line, order, (kind, product, quantity, title, price) in self.rows():
            number, customer, email, date = order
            # In a shop's export, only the address joins an account's orders to its guest orders.
            buyer = (email or customer) if self._layout.foreign_ids else (customer or email)
            if kind in unwanted:
                self.skip(unwanted[kind], line)
            else:
                yield OrderRow(buyer, product, number, date, quantity, title, price, line)

    def rows(self) -> Iterator[tuple[int, FileOrder, FileItem]]:
        """Every row that counts, whatever its kind, with its line number."""
        self.skipped.clear()
        self.examples.clear()
        above = None
        # With no column of parents, only its place tells a variant's row from a line.
        by_place = self._layout.repeats_variants and not self.columns.at("parent")
        for line, order, item in self._all_rows():
            if item.kind not in KINDS or order is None:
                self.skip("no date" if item.kind in KINDS else item.kind, line)
            elif by_place and above == (order.number, item.product):
                self.skip(_PART, line)
                above = None
            else:
                above = (order.number, item.product)
                if order.number.startswith(self._layout.cancellation_prefixes):
                    item = item._replace(kind=Kind.CANCELLATION, quantity=-abs(item.quantity))
                if not order.number:
                    # A guest's row with no order number is an order of its own.
                    order = order._replace(number=f"{item.product} at {order.date}")
                yield line, order, item

    def skip(self, reason: str, line: int, value: str = "") -> None:
        self.skipped[reason] += 1
        if self.skipped[reason] <= EXAMPLE_COUNT:
            self.examples[reason].append(f"line {line} ({value})" if value else f"line {line}")

    def _all_rows(self) -> Iterator[tuple[int, FileOrder | None, FileItem]]:
        """Reads each row. An order's later rows take what they leave out from its first."""
        read_item = lru_cache(CACHE_SIZE)(self._read_item)
        order_cells: tuple[str, ...] = ()
        order, first_status, void_orders = None, "", self._void_orders()
        for line, cells in self.file.rows(*_ORDER_ROLES, "order status", "status", *_ITEM_ROLES):
            own_cells, order_status, status, quantity = cells[:6], cells[6], cells[7], cells[8]
            if own_cells[0]:
                first_status = status
            elif first_status:
                pairs = zip(status.split(JOINT), first_status.split(JOINT), strict=True)
                status = JOINT.join(own or first for own, first in pairs)
            item = None
            try:
                item = read_item(status, cells[8:])
                if own_cells != order_cells and self._opens_order(own_cells, item, quantity):
                    order, order_cells = self._read_order(own_cells, order), own_cells
            except ValueError as error:
                if item is None or item.product:
                    raise ImportRefused(f"Line {line}: {error}") from error
                # A row of totals or a footnote.
                order, order_cells = None, ()
            # In a file that is not known, each row may have a payment's status of its own.
            void = order and void_orders.get(order.number)
            if void and (self._layout.foreign_ids or not order_status.strip(JOINT)):
                item = FileItem(void, item.product)
            yield line, order, item

    def _opens_order(self, own_cells: tuple[str, ...], item: FileItem, quantity: str) -> bool:
        """False for a further line of the order above, which has no cells about that order."""
        if "".join(own_cells).strip() or not self.columns.at("order"):
            return True
        is_note = bool(item.product and self.columns.at("quantity")) and not quantity
        return is_note or simplify(item.product) in _TOTALS

    def _read_order(self, cells: tuple[str, ...], previous: FileOrder | None) -> FileOrder | None:
        """Reads a row's order, or None if it has no date."""
        day, time, zone, number, customer, emails = cells
        number = "" if is_blank(number) else clean_id(number)
        customer = _read_customer(customer)
        email = emails and next(filter(None, map(_read_customer, emails.split(JOINT))), "")
        date = None if is_blank(day) else self._dates.read(day, time, zone)
        if previous and number and number == previous.number:
            customer, email = customer or previous.customer, email or previous.email
            date = date or previous.date
        if date is None:
            return None
        if not number and (customer or email):
            number = f"{customer or email} on {date.date()}"
        return FileOrder(number, customer, email, date)

    def _read_item(self, status: str, cells: tuple[str, ...]) -> FileItem:
        quantity, returned, refunded, net, price, total, cancelled, kind, sku, title, parent = cells
        is_titled = self.columns.title_is_product and (is_blank(sku) or sku == title)
        name = (title if is_titled else sku).strip()
        is_listed = self.options.product_separator not in (None, NONE)
        if is_listed and not quantity and (found := COUNTED.fullmatch(name)):
            name, quantity = found[2] or found[3], found[1] or found[4]
        product = "" if is_blank(name) else clean_id(name)
        if not product or not is_nobody(parent):
            return FileItem(_PART if product else "no product", product)
        labels = [title, *status.split(JOINT)] if is_titled else ()
        if any(simplify(label) in self._layout.not_products for label in labels):
            return FileItem("a tip or another payment", product)
        if cancelled and is_set(cancelled):
            return FileItem(CANCELLED, product)
        kind, units = self._cached_sale(kind, status, quantity, returned, net)
        if refunded and kind == Kind.PURCHASE and self._is_refunded(refunded, total):
            return FileItem(RETURNED, product)
        if kind not in KINDS or not self.options.details:
            return FileItem(kind, product, units)
        return FileItem(
            kind, product, units, title.strip(), self._read_price(price, total, quantity)
        )

    def _read_sale(
        self, kind: str, status: str, quantity: str, returned: str, net_units: str
    ) -> tuple[str, float]:
        """What a row records, or the reason to skip it, and its units."""
        kind, reason = self._read_statuses(kind, status)
        if kind in (Kind.VIEW, Kind.CART) or reason not in ("", RETURNED):
            return reason or kind, 1
        units = self._read_units("quantity", quantity, 1)
        if units * self._read_units("net units", net_units, units) <= 0:
            return reason or ("repeated" if units else "quantity of zero"), 0
        if units < 0 or kind != Kind.PURCHASE:
            return Kind.RETURN if kind == Kind.PURCHASE else kind, -abs(units)
        units -= sum(abs(self._read_units("returned", cell, 0)) for cell in returned.split(JOINT))
        return RETURNED if reason or units <= 0 else kind, units

    def _read_statuses(self, kind: str, status: str) -> tuple[str, str]:
        """What a row records, and the reason to skip it if there is one."""
        meanings = [self._meaning_of(cell) for cell in [kind, *status.split(JOINT)]]
        if self._layout.kinds and kind:
            meanings[0] = self._layout.kinds.get(simplify(kind), NO_PURCHASE)
        elif meanings[0] == RETURNED:
            # "Returned" means a return only in the column of kinds.
            meanings[0] = Kind.RETURN
        reason = next((one for one in meanings if one and one not in KINDS), "")
        # Whoever names the statuses to skip has decided about the others.
        if None in meanings and not (reason or self.options.skip_statuses):
            cells = {cell.strip() for cell in self.file.cells("status", "kind")}
            unknown = sorted(repr(cell) for cell in cells if not self._meaning_of(cell))
            raise ValueError(
                f"these statuses are not known: {', '.join(unknown)[:1000]}. Pass --skip-status "
                "VALUE for each that is no sale, or --skip-status none if all of them count."
            )
        if not reason:
            self.counted_statuses.update(filter(None, map(str.strip, status.split(JOINT))))
        kinds = (one for one in meanings if one in KINDS and one != Kind.PURCHASE)
        return next(kinds, None) or Kind.PURCHASE, reason

    def _read_units(self, role: str, text: str, otherwise: float) -> float:
        units = Decimal(otherwise) if is_blank(text) else self._numbers[role].read(text)
        if units is None or abs(units) > MAX_QUANTITY:
            raise ValueError(f"{text!r} is not a quantity: a number up to {MAX_QUANTITY:,}.")
        return float(units)

    def _read_money(self, role: str, text: str) -> Decimal | None:
        return self._numbers[role].read(_CURRENCY.sub("", text))

    def _read_price(self, price: str, total: str, quantity: str) -> Decimal | None:
        if price:
            return self._read_money("price", price)
        paid = self._read_money("total", total)
        return paid and paid / (self._numbers["quantity"].read(quantity) or 1)

    def _is_refunded(self, refunded: str, total: str) -> bool:
        """Any mark says that a line was refunded, but for an amount that is less than its total."""
        amount, paid = self._read_money("refunded", refunded), self._read_money("total", total)
        return abs(amount) >= paid if amount and paid else is_set(refunded)

    def _void_orders(self) -> dict[str, str]:
        """Returns why each cancelled or refunded order is skipped, by its number.

        It takes a pass of its own, as in a sorted file the row that says so may come last.
        """
        void: dict[str, str] = {}
        if not (self._layout.kinds or self.columns.at("order status", "cancelled")):
            return void
        for _, cells in self.file.rows("order", "kind", "order status", "cancelled"):
            number, kind, status, cancelled = cells
            meanings = [self._layout.kinds.get(simplify(kind))]
            meanings += map(self._meaning_of, status.split(JOINT))
            meanings.append(CANCELLED if is_set(cancelled) else None)
            for meaning in meanings:
                if meaning and meaning not in KINDS and not is_blank(number):
                    # An id that cannot be read is refused at its row.
                    with suppress(ValueError):
                        void[clean_id(number)] = meaning
        return void


def read_orders(path: str | PathLike[str], options: ReadOptions | None = None) -> OrderReader:
    """Opens an export. A file that cannot be read raises ``ImportRefused``, now or at its row."""
    return OrderReader(Path(path), options or ReadOptions())


def _read_customer(text: str) -> str:
    return "" if is_nobody(text) else clean_id(text.lower() if "@" in text else text)
