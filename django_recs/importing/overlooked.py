"""Refuses a file with an unused column that matters, or with several products in a cell.

Its import would seem to work, but everyone would be a guest, baskets would fall apart, or returned
and cancelled lines would count.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise

from django_recs.importing.cell_values import is_nobody, is_set, number_readings, ungrouped, words
from django_recs.importing.column_roles import Columns
from django_recs.importing.csvfile import CsvFile
from django_recs.importing.read_options import MANY, NONE, ImportRefused, ReadOptions
from django_recs.importing.statuses import Kind, meaning_of

SAMPLE_ROWS = 1000

_CUSTOMER = (
    "customer|cust|client|buyer|purchaser|shopper|user|member|account|visitor|contact"
    "|kunden?|käufer|cliente|klant|klient|acheteur"
)
_ORDER = (
    "order|invoice|receipt|transaction|txn|basket|cart|ticket|bill|checkout|sale"
    "|bestell(ung|ing)?|auftrags?|rechnungs?|commande|facture|pedido|factura|ordine"
)
_ID = "id|uuid|no|nr|n|num|number|nummer|n[uú]m[eé]ro|ref|reference|code|key|name|address"
# As in "POS receipt no", "N° de commande" or "Client", but not "Order line id".
_NAMING = r"^(?!.*\b(line|item|product)\b).*\b(({0})( .* | )?({1})|({1}) .*\b({0})|^({0})$)\b"
_UNITS = r"\b(quanti\w+|qty|units|pcs|pieces|\w*menge|anzahl|cantidad|aantal)\b"
_REFUND = r"\b(refund(s|ed)?|return(s|ed)?|retoure\w*|erstatt\w+|rembours\w+)\b"
_CANCEL = r"\b(cancel\w*|void(ed)?|deleted|storn\w+|annul\w+)\b"
_STATUS = r"status\b|\b(statut|estado|stato|état)\b|\b(order|current|payment) state\b"
# From a role to the words of a header that may have it. The first that fits is taken.
_HINTS = {
    "status": rf"{_STATUS}|\b(state|stage|type|event|action)$|^(payment|fulfill?ment)$",
    "returned": rf"^(?=.*{_UNITS}).*({_REFUND}|{_CANCEL})",
    "cancelled": _CANCEL,
    "refunded": _REFUND,
    "quantity": rf"^(?!.*\btotal\b).*{_UNITS}",
    "customer": _NAMING.format(_CUSTOMER, _ID) + r"|^e ?mail\b(?! (opt|sent|marketing))",
    "order": _NAMING.format(_ORDER, _ID) + "|^(reference|number)$",
}
# "Customer phone number" names no customer, and "Units in stock" were not sold.
_OTHER_THINGS = (
    r"\b(phone|ip|tax|vat|zip|postal|stock|available|per|price|payout|buyer requested"
    r"|(product|customer|user) type)\b"
)
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_CONTENTS = {"returned": "returned units", "cancelled": "cancelled orders", "refunded": "refunds"}
_SEPARATOR = re.compile(r"[|;]|(?<= )\+(?= )|,(?!.*[|;])")
# As in "2 x Mug", "Mug x 2" and "Mug (2)".
COUNTED = re.compile(r"(\d+) ?[x×] (.+)|(.+) (?:[x×] ?|\()(\d+)\)?")


def check_overlooked(file: CsvFile, options: ReadOptions) -> None:
    columns = file.columns
    sample = [cells for _, cells in islice(file.item_rows(), SAMPLE_ROWS)]
    if not (options.product_separator or columns.at("product") == columns.at("title")):
        _check_products(file, sample)
    suspects = list(_suspects(columns, sample, options))
    for _, cells in file.item_rows() if suspects else ():
        for role, at, is_sure in suspects:
            if _matters(role, cells[at], is_sure):
                # A flag replaces the role's known columns, so those must be named too.
                kept = [columns.header[at] for at in columns.at(role) if role in MANY]
                flag = "".join(f'--{role}-column "{name}" ' for name in kept) + f"--{role}-column"
                name = columns.header[at]
                raise ImportRefused(
                    f"The column {name!r} seems to name {_CONTENTS.get(role, f'the {role}')}, "
                    f'but is not a known header. Pass {flag} "{name}" to use it, '
                    f"or {flag} {NONE} to go without."
                )


def _suspects(
    columns: Columns, sample: list[list[str]], options: ReadOptions
) -> Iterator[tuple[str, int, bool]]:
    """Each unused column that seems to have a role, and whether it surely holds statuses."""
    is_known = columns.layout.foreign_ids
    has_known_statuses = is_known and columns.at("status", "kind")
    filled = {at for cells in sample for at, cell in enumerate(cells) if not is_nobody(cell)}
    settled = {role for role in options.columns if role not in MANY or NONE in options.named(role)}
    for roles in [("customer", "email"), ("order",), ("quantity",)]:
        # Beside a known exporter's empty column of ids, a "Buyer name" is no better.
        if any(at in filled or is_known for at in columns.at(*roles)):
            settled.add(roles[0])
    # A known exporter's statuses, or returned units, say more than an amount does.
    if has_known_statuses:
        settled |= {"refunded", "cancelled"}
    elif columns.at("returned"):
        settled.add("refunded")
    for at in sorted(set(range(len(columns.header))) - set(columns.at(*columns.positions))):
        heading = " ".join(words(columns.header[at]))
        role = next((role for role, hint in _HINTS.items() if re.search(hint, heading)), "")
        if any(_ADDRESS.fullmatch(cells[at].strip()) for cells in sample):
            role = "customer"
        if role and role not in settled and not re.search(_OTHER_THINGS, heading):
            # In a column such as "State", an unknown word is more likely a place than a status.
            yield role, at, not has_known_statuses and bool(re.search(_STATUS, heading))


@lru_cache(4096)
def _matters(role: str, cell: str, is_sure: bool) -> bool:
    """Whether a cell would change what is counted, if its column had that role."""
    if role == "status":
        if meaning := meaning_of(cell, {}):
            return meaning != Kind.PURCHASE
        return is_sure or bool(re.search(f"{_REFUND}|{_CANCEL}|credit note", " ".join(words(cell))))
    if role == "quantity":
        return bool(set(number_readings(cell).values()) - {1})
    return is_set(cell) and not is_nobody(cell)


def _check_products(file: CsvFile, sample: list[list[str]]) -> None:
    """Refuses a column of products whose cells hold more than one product's name."""
    columns, name = file.columns, file.columns.name("product")
    # Where an order takes several rows, a comma is a part of a title.
    of_order = columns.at("order", "customer", "email", "date")
    orders = [[cells[at] for at in of_order] for cells in sample]
    is_plural = name.lower().endswith(("s", "s)"))
    may_list = is_plural or all(one != other for one, other in pairwise(orders))
    for cell in islice(file.cells("product"), None if may_list else SAMPLE_ROWS):
        if "|sku:" in cell or "|quantity:" in cell:
            raise ImportRefused(
                f"Each cell of {name!r} describes a whole item. Rename the column line_items, "
                "or such columns line_item_1, line_item_2 and so on."
            )
        found = _SEPARATOR.search(cell if is_plural else ungrouped(cell))
        if may_list and (found or (COUNTED.fullmatch(cell) and not columns.at("quantity"))):
            raise ImportRefused(
                f"{cell[:80]!r} in the column {name!r} seems to list an order's products. Pass "
                f'--product-separator "{found[0] if found else ","}" to split such cells, '
                "or --product-separator none if each is one product."
            )
