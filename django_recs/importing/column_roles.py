"""Decides which column of a file plays which role, and splits a row that holds a whole order."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from django_recs.importing.cell_values import is_blank, is_nobody, number_readings, simplify, words
from django_recs.importing.layouts import EXPORTERS, PLAIN, Layout, Statuses
from django_recs.importing.read_options import ImportRefused, ReadOptions

# Every column that fits one of these roles is read. Any other role takes the best one.
MANY = frozenset({"email", "status", "order status", "returned"})
# In place of a header, this says that the file has no column for a role.
NO_COLUMN = "none"

# Each role that can be overlooked, and the roles whose columns would do for it.
_SOURCES = {
    "customer": ["customer", "email"],
    "order": ["order"],
    "quantity": ["quantity"],
    "status": ["status", "order status"],
}
_NOUNS = {
    "customer": (
        "customer|cust|client|buyer|purchaser|shopper|user|member|account|visitor|contact|e?mail"
        "|kunden?|käufer|cliente|klant|klient|acheteur"
    ),
    "order": (
        "order|invoice|receipt|transaction|txn|basket|cart|ticket|bill|checkout|sale"
        "|bestell(?:ung|ing)?|auftrags?|rechnungs?|commande|facture|pedido|factura|ordine"
    ),
}
_ID = "id|uuid|no|nr|n|num|number|nummer|n[uú]m[eé]ro|ref|reference|code|key|name|address"
# "Order line id" and "Customer phone number" do not name an order or a customer.
_OTHER_THINGS = frozenset({"line", "item", "product", "phone", "ip", "tax", "vat", "zip", "postal"})
_QUANTITY = re.compile(r"quanti\w+|qty|units|pcs|pieces|\w*menge|anzahl|cantidad|aantal")
_NOT_SOLD = frozenset({"stock", "available", "per", "price", "total"})
_STATUS = re.compile(r"\w*status|state|stage")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")

# Takes a row, and yields it once for each item, with that item's cells added at the end.
Splitter: TypeAlias = Callable[[list[str]], Iterator[list[str]]]

# As in "SKU #2", "Product Item 2 SKU" and "line_item_2".
_ITEM_NUMBER = re.compile(r"(?i)(?:#|(?<=item)[ _])(\d+)(?![^\W_])")
_KEYS = ("sku", "product_id", "name", "quantity", "total", "refunded_qty")
_NEXT_ITEM = re.compile(r"(?<!\\);\s*(?=(?:id|name):)")
_PAIR = re.compile(r"(?:^|\|)\s*(\w+):((?:\\.|[^|])*)")


class Columns:
    """A header's layout, and the ``positions`` of each role's columns.

    Where a row holds a whole order, ``splitters`` make a row for each item. ``header`` then goes
    on with the names of the cells that they add.
    """

    def __init__(self, header: Sequence[str], options: ReadOptions) -> None:
        self.header = list(header)
        self.layout = _layout_of(header)
        self.splitters: list[Splitter] = []
        self._options = options
        self._packed = set(map(simplify, self.layout.packed))
        self._split_items()
        found = {role: self._find(role) for role in [*PLAIN.headers, *self.layout.headers]}
        self.positions = {role: positions for role, positions in found.items() if positions}
        # Many shops give their products no SKU, so an exporter's title stands in for it.
        self.title_is_product = self.layout.foreign_ids and bool(
            self._present(self.layout.headers.get("title", ()))
        )
        if self.title_is_product and "title" in self.positions:
            by_title = (options.product_field or "").endswith(("title", "name"))
            if "product" not in self.positions or (by_title and "product" not in options.columns):
                self.positions["product"] = self.positions["title"]
        if "order" not in self.positions and "order status" in self.positions:
            self.positions.setdefault("status", []).extend(self.positions.pop("order status"))

    def name(self, role: str) -> str:
        return " and ".join(self.header[at].strip() for at in self.positions.get(role, ()))

    def describe(self) -> str:
        roles = ", ".join(f"{role} = {self.name(role)}" for role in self.positions)
        return f"Read as {self.layout.name}. Columns: {roles}."

    def check(self) -> None:
        """Refuses a header that lacks a column which every file needs."""
        found = "The header has: " + ", ".join(cell.strip() for cell in self.header)[:1000]
        for role, name in self._options.columns.items():
            if name != NO_COLUMN and not self._present([name]):
                raise ImportRefused(f"--{role}-column: there is no column {name!r}. {found}")
        missing = [role for role in ("product", "date") if role not in self.positions]
        if missing:
            flags = " and ".join(f"--{role}-column" for role in missing)
            advice = f"{self.layout.advice} " if "product" in missing else ""
            if not self.positions:
                advice = "Either this is not a CSV file, or none of its headers is known. "
            raise ImportRefused(
                f"{advice}No column for the {' or '.join(missing)}: pass {flags}. {found}".strip()
            )
        if self.positions.keys().isdisjoint(["customer", "email", "order"]):
            raise ImportRefused(
                "No column says what was bought together: "
                f"pass --customer-column or --order-column. {found}"
            )
        for role in self.positions.keys() - MANY:
            if list(map(simplify, self.header)).count(simplify(self.name(role))) > 1:
                raise ImportRefused(f"Two columns are called {self.name(role)!r}: rename one.")

    def _split_items(self) -> None:
        if self._find("product"):
            return
        of_items = {*self._packed, *map(simplify, self._names("product") + self._names("title"))}
        numbered = [name for name in self.header if _unnumbered(name) != name]
        if any(simplify(_unnumbered(name)) in of_items for name in numbered):
            self._add(*_split_numbered(self.header))
        packed = self._present(self.layout.packed)
        if packed and not self._find("product"):
            self._add(*_split_packed(packed[0], self.layout.item_pattern))

    def _add(self, headers: list[str], splitter: Splitter) -> None:
        self.header += headers
        self.splitters.append(splitter)

    def _find(self, role: str) -> list[int]:
        found = self._present(self._names(role))
        field = self._options.product_field
        if role == "product" and field:
            # To match by the shop's "sku", take the file's SKUs and not its product ids.
            ending = "id" if field == "pk" else simplify(field.rpartition("__")[2])
            found.sort(key=lambda at: not simplify(self.header[at]).endswith(ending))
        return found if role in MANY else found[:1]

    def _names(self, role: str) -> list[str]:
        """The headers that a role may have, the best first."""
        named = {role: _unnumbered(name) for role, name in self._options.columns.items()}
        if role in named and simplify(named[role]) not in self._packed:
            return [] if named[role] == NO_COLUMN else [named[role], self._options.columns[role]]
        if role == "email" and "customer" in named:
            return []
        own = [name for names in self.layout.headers.values() for name in names]
        taken = {*self._packed, *map(simplify, [*own, *named.values()])}
        plain = [name for name in PLAIN.headers.get(role, ()) if simplify(name) not in taken]
        return [*self.layout.headers.get(role, ()), *plain]

    def _present(self, names: Sequence[str]) -> list[int]:
        cells = list(map(simplify, self.header))
        return [cells.index(name) for name in dict.fromkeys(map(simplify, names)) if name in cells]


def _layout_of(header: Sequence[str]) -> Layout:
    cells = {simplify(_unnumbered(cell)) for cell in header}
    for layout in EXPORTERS:
        if any(cells.issuperset(map(simplify, sign.split("+"))) for sign in layout.signs):
            return layout
    return PLAIN


def check_overlooked(columns: Columns, rows: Sequence[Sequence[str]], options: ReadOptions) -> None:
    """Refuses a file whose first ``rows`` show packed items, or an unused column that matters.

    Its import would seem to work, but everyone would be a guest, baskets would fall apart, or
    returned and cancelled lines would count.
    """
    # The cells of each column that has any. An empty column holds nothing to overlook.
    filled = {}
    for position in range(len(columns.header)):
        cells = [row[position].strip() for row in rows if not is_nobody(row[position])]
        if cells:
            filled[position] = cells
    if any(map(_looks_packed, filled.get(columns.positions["product"][0], ()))):
        raise ImportRefused(
            f"Each cell of {columns.name('product')!r} describes a whole item. Rename the column "
            "line_items, or such columns line_item_1, line_item_2 and so on."
        )
    used = {position for positions in columns.positions.values() for position in positions}
    for role, sources in _SOURCES.items():
        taken = [position for source in sources for position in columns.positions.get(source, ())]
        if role in options.columns or not filled.keys().isdisjoint(taken):
            continue
        for position in sorted(filled.keys() - used):
            name = columns.header[position].strip()
            # Beside a known exporter's empty column of ids, a "Buyer name" is no better.
            heading = "" if taken and columns.layout.foreign_ids else name
            if _seems_to_hold(role, heading, filled[position]):
                raise ImportRefused(
                    f"The column {name!r} seems to name the {role}, but is not a known header. "
                    f'Pass --{role}-column "{name}" to use it, or --{role}-column {NO_COLUMN} '
                    "to go without."
                )


def _seems_to_hold(role: str, header: str, cells: Sequence[str]) -> bool:
    """Tells whether a column fits a role. A quantity or a status must change what is counted."""
    found = words(header)
    if role == "quantity":
        is_named = any(map(_QUANTITY.fullmatch, found)) and _NOT_SOLD.isdisjoint(found)
        return is_named and any(set(number_readings(cell).values()) - {1} for cell in cells)
    if role == "status":
        return any(map(_STATUS.fullmatch, found)) and bool(Statuses({}, ()).reason_to_skip(cells))
    return _names(role, header) or (role == "customer" and all(map(_ADDRESS.fullmatch, cells)))


def _names(role: str, header: str) -> bool:
    """Whether a header is such as "Client", "Kundennummer" or "POS receipt no"."""
    found = words(re.sub("(?i)e-mail", "email", header))
    if not _OTHER_THINGS.isdisjoint(found):
        return False
    noun = f"(?:{_NOUNS[role]})"
    if any(re.fullmatch(f"{noun}(?:{_ID})", word) for word in found):
        return True
    others = [word for word in found if not re.fullmatch(noun, word)]
    return others != found and (not others or any(re.fullmatch(_ID, word) for word in others))


def _looks_packed(text: str) -> bool:
    return len(set(_KEYS).intersection(key for key, _ in _PAIR.findall(text))) > 1


def _unnumbered(name: str) -> str:
    return " ".join(_ITEM_NUMBER.sub("", name).split()) if _ITEM_NUMBER.search(name) else name


def _split_numbered(header: Sequence[str]) -> tuple[list[str], Splitter]:
    """Splits rows that have numbered columns for each item. Also returns the added headers."""
    items: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for position, name in enumerate(header):
        if number := _ITEM_NUMBER.search(name):
            items[number[1]][_unnumbered(name)] = position
    added = list(dict.fromkeys(name for item in items.values() for name in item))

    def split(row: list[str]) -> Iterator[list[str]]:
        for item in items.values():
            cells = [row[item[name]] if name in item else "" for name in added]
            if any(cells):
                yield row + cells

    return added, split


def _split_packed(position: int, pattern: str | None) -> tuple[list[str], Splitter]:
    """Splits rows whose items share one cell. Also returns the added headers."""
    keys = list(re.compile(pattern).groupindex) if pattern else _KEYS

    def split(row: list[str]) -> Iterator[list[str]]:
        text = row[position].strip()
        for item in [{}] if is_blank(text) else _items(text, pattern):
            yield row + ["" if item.get(key) is None else str(item[key]) for key in keys]

    return [f"item_{key}" for key in keys], split


def _items(text: str, pattern: str | None) -> list[dict[str, Any]]:
    items: Any
    if pattern:
        items = [found.groupdict() for found in re.finditer(pattern, text)]
    elif text.startswith("["):
        try:
            items = json.loads(text) or [{"name": ""}]
        except (ValueError, RecursionError):
            items = []
    else:
        items = [
            # Backwards, so that the item's own name wins over a later option of that name.
            {key: re.sub(r"\\(.)", r"\1", value) for key, value in reversed(_PAIR.findall(part))}
            for part in _NEXT_ITEM.split(text)
        ]
    if not items or not all(isinstance(item, dict) and item.keys() & _KEYS for item in items):
        raise ValueError(f"{text[:80]!r} cannot be read as an order's items.")
    return list(items)
