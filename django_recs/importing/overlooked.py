"""Stops an import that would ignore a column that matters, or packed items.

Such an import would seem to work, but everyone would be a guest, baskets would fall apart, or
returned and cancelled lines would count.
"""

import re
from collections.abc import Sequence

from django_recs.importing.columns import NO_COLUMN, Columns
from django_recs.importing.items import looks_packed
from django_recs.importing.options import ImportRefused, ReadOptions
from django_recs.importing.statuses import Statuses
from django_recs.importing.values import is_nobody, number_readings, words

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


def check(columns: Columns, rows: Sequence[Sequence[str]], options: ReadOptions) -> None:
    """``rows`` are the file's first. A column that is empty in them holds nothing to overlook."""
    filled = {
        position: cells
        for position in range(len(columns.header))
        if (cells := [row[position].strip() for row in rows if not is_nobody(row[position])])
    }
    if any(map(looks_packed, filled.get(columns.positions["product"][0], ()))):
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
    """A quantity or a status matters only if some cell would change what is counted."""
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
