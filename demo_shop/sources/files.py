"""Contents from files. Orders go through the reader that `recs_import` uses."""

import csv
import gzip
import zlib
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from math import ceil, copysign
from pathlib import Path

import numpy as np

from demo_shop.sources.rows import Contents, LineRow, ProductRow
from demo_shop.sources.writing import write
from django_recs.engine.data.arrays import net_quantities
from django_recs.importing import ImportRefused, OrderReader, OrderRow, ReadOptions, read_orders

EVENTS_FILE = "events.csv.gz"
PRODUCTS_FILE = "products.csv.gz"
# What the columns of a price and of a line's amount can hold.
MAX_PRICE = Decimal("9999999999.99")
MAX_AMOUNT = Decimal("99999999999999.99")


def load_folder(folder: Path, options: ReadOptions | None = None) -> None:
    """Load a data folder into an empty shop. It sends no signals, so `recs_sync` comes next."""
    write(read_folder(folder, options))


def read_folder(folder: Path, options: ReadOptions | None = None) -> Contents:
    products = _read_products(folder / PRODUCTS_FILE)
    options = replace(options or ReadOptions(), details=False, returns=True)
    reader = read_orders(folder / EVENTS_FILE, options)
    return _contents(products, list(reader), reader)


def read_export(path: Path, options: ReadOptions | None = None) -> Contents:
    """The catalogue is what was sold, under its latest title and price."""
    reader = read_orders(path, replace(options or ReadOptions(), returns=True))
    rows = sorted(reader, key=lambda row: row.date)
    sold = [row for row in rows if row.quantity > 0]
    titles = {row.product: row.title for row in sold if row.title}
    prices = {row.product: _checked(row.price, f"Line {row.line}") for row in sold if row.price}
    products = [
        ProductRow(sku=sku, title=titles.get(sku, ""), price=prices.get(sku, Decimal(0)))
        for sku in dict.fromkeys(row.product for row in sold)
    ]
    return _contents(products, rows, reader)


def _contents(products: list[ProductRow], rows: list[OrderRow], reader: OrderReader) -> Contents:
    prices = {product.sku: product.price for product in products}
    lines = []
    for row, kept in zip(rows, _units_kept(rows), strict=True):
        if not kept:
            reader.skip("returned", row.line)
        elif abs(row.price or prices.get(row.product, Decimal(0))) * kept > MAX_AMOUNT:
            raise ImportRefused(f"Line {row.line}: its price times its quantity is too large.")
        else:
            lines.append(LineRow(row.customer, row.product, row.order, row.date, kept, row.price))
    return Contents(
        products=products, lines=lines, skipped=reader.skipped, columns=reader.columns.describe()
    )


def _units_kept(rows: Sequence[OrderRow]) -> list[int]:
    """This shop has no lines for returns, so each comes off its buyer's latest purchases."""
    pairs = [hash((row.customer or ("guest", row.order), row.product)) for row in rows]
    times = [row.date.timestamp() for row in rows]
    # It sells whole units only.
    units = [copysign(ceil(abs(row.quantity)), row.quantity) for row in rows]
    kept = net_quantities(np.array(pairs), np.array(times), np.array(units, np.int64))
    return list(kept.tolist())


def _checked(price: Decimal, where: str) -> Decimal:
    if abs(price) > MAX_PRICE:
        raise ImportRefused(f"{where}: the price {price} is over the demo's limit of {MAX_PRICE}.")
    return price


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
        price=_checked(price, PRODUCTS_FILE) if price.is_finite() else Decimal(0),
    )
