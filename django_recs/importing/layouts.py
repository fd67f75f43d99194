"""The headers of the exports that are known, and which column plays which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django_recs.importing.options import ImportRefused

REQUIRED = ("product", "date")


@dataclass(frozen=True, kw_only=True, slots=True)
class Layout:
    """What one exporter calls its columns."""

    # From a role to the headers it goes by, the best first.
    headers: Mapping[str, Sequence[str]]
    # How the number of a cancellation begins.
    cancelled_prefixes: tuple[str, ...] = ()


PLAIN = Layout(
    headers={
        "customer": ["customer", "customer id", "user id", "customer email", "email"],
        "product": ["product", "product id", "sku"],
        "order": ["order", "order id", "order number"],
        "date": ["date", "timestamp", "order date", "created at"],
        "quantity": ["quantity", "qty"],
        "status": ["kind", "status", "order status"],
        "title": ["title", "product name"],
        "price": ["price", "unit price"],
    }
)
ONLINE_RETAIL = Layout(
    headers={
        "customer": ["CustomerID"],
        "product": ["StockCode"],
        "order": ["InvoiceNo", "Invoice"],
        "date": ["InvoiceDate"],
        "quantity": ["Quantity"],
        "title": ["Description"],
        "price": ["UnitPrice", "Price"],
    },
    cancelled_prefixes=("C", "c"),
)
SHOPIFY = Layout(
    headers={
        "customer": ["Email"],
        "product": ["Lineitem sku"],
        "order": ["Name"],
        "date": ["Created at"],
        "quantity": ["Lineitem quantity"],
        "status": ["Lineitem fulfillment status"],
        "title": ["Lineitem name"],
        "price": ["Lineitem price"],
        # These two stand only on an order's first line.
        "payment": ["Financial Status"],
        "cancelled": ["Cancelled at"],
    }
)


def match(header: Sequence[str], named: Mapping[str, str]) -> tuple[Layout, dict[str, int]]:
    """The layout that explains most of a header, and each role's position in it."""
    cells = [simplify(cell) for cell in header]
    matches = [
        (layout, _positions(cells, layout, named)) for layout in (PLAIN, ONLINE_RETAIL, SHOPIFY)
    ]
    return max(matches, key=lambda found: len(found[1]))


def check(header: Sequence[str], positions: Mapping[str, int], named: Mapping[str, str]) -> None:
    found = "The header has: " + ", ".join(cell.strip() for cell in header)[:1000]
    for role, name in named.items():
        if role not in positions:
            raise ImportRefused(f"--{role}-column: there is no column {name!r}. {found}")
    if missing := [role for role in REQUIRED if role not in positions]:
        flags = " and ".join(f"--{role}-column" for role in missing)
        raise ImportRefused(f"No column for the {' or '.join(missing)}: pass {flags}. {found}")
    if "customer" not in positions and "order" not in positions:
        raise ImportRefused(
            "No column says what was bought together: "
            f"pass --customer-column or --order-column. {found}"
        )
    cells = [simplify(cell) for cell in header]
    for position in positions.values():
        if cells.count(cells[position]) > 1:
            raise ImportRefused(f"Two columns are called {header[position]!r}: rename one.")


def simplify(name: str) -> str:
    """``Customer ID``, ``customer_id`` and ``CustomerID`` are one name."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


def _positions(cells: list[str], layout: Layout, named: Mapping[str, str]) -> dict[str, int]:
    headers = {**layout.headers, **{role: [name] for role, name in named.items()}}
    return {
        role: cells.index(present[0])
        for role, names in headers.items()
        if (present := [name for name in map(simplify, names) if name in cells])
    }
