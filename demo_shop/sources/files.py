"""Contents from files. Orders go through the reader that `recs_import` uses."""

import csv
import gzip
import zlib
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from math import ceil
from pathlib import Path

from demo_shop.sources.rows import Contents, LineRow, ProductRow
from demo_shop.sources.writing import write
from django_recs.importing import ImportRefused, OrderRow, ReadOptions, read_orders

EVENTS_FILE = "events.csv.gz"
PRODUCTS_FILE = "products.csv.gz"


def load_folder(folder: Path, options: ReadOptions | None = None) -> None:
    """Load a data folder into an empty shop. It sends no signals, so `recs_sync` comes next."""
    write(read_folder(folder, options))


def read_folder(folder: Path, options: ReadOptions | None = None) -> Contents:
    products = _read_products(folder / PRODUCTS_FILE)
    reader = read_orders(folder / EVENTS_FILE, replace(options or ReadOptions(), details=False))
    return Contents(products=products, lines=[_line(row) for row in reader], skipped=reader.skipped)


def read_export(path: Path, options: ReadOptions | None = None) -> Contents:
    """The catalogue is what was sold, under its latest title and price."""
    reader = read_orders(path, options)
    rows = sorted(reader, key=lambda row: row.date)
    titles = {row.product: row.title for row in rows if row.title}
    prices = {row.product: row.price for row in rows if row.price}
    return Contents(
        products=[
            ProductRow(sku=sku, title=titles.get(sku, ""), price=prices.get(sku, Decimal(0)))
            for sku in dict.fromkeys(row.product for row in rows)
        ],
        lines=[_line(row) for row in rows],
        skipped=reader.skipped,
    )


def _line(row: OrderRow) -> LineRow:
    # This shop sells whole units only.
    return LineRow(row.customer, row.product, row.order, row.date, ceil(row.quantity), row.price)


def _read_products(path: Path) -> list[ProductRow]:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
            table = csv.DictReader(file, restval="")
            if "product" not in (table.fieldnames or ()):
                raise ImportRefused(f"{path.name} has no column called product.")
            return [_product(row) for row in table if row["product"].strip()]
    except (OSError, EOFError, UnicodeError, csv.Error, zlib.error) as error:
        raise ImportRefused(f"{path.name} cannot be read: {error}") from error


def _product(row: dict[str, str]) -> ProductRow:
    try:
        price = Decimal(row.get("price", "").strip() or 0)
    except InvalidOperation as error:
        raise ImportRefused(f"{PRODUCTS_FILE}: {row['price']!r} is not a price.") from error
    return ProductRow(
        sku=row["product"].strip(),
        title=row.get("title", "").strip(),
        category=row.get("category", "").strip(),
        price=price if price.is_finite() else Decimal(0),
    )
