"""Reads the public data sets into the engine's types."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from django_recs.engine.data import Dataset, LineKind, Lines, Positions
from django_recs.engine.data.shop_time import DAY


@dataclass(frozen=True, slots=True)
class Shop:
    dataset: Dataset
    # By position.
    product_keys: list[str]
    order_keys: list[str]


def _number(keys: Sequence[str], seed: int) -> tuple[Positions, list[str]]:
    # Some files number products in an order that tells of their buyers: shuffle it away.
    distinct = sorted(set(keys))
    distinct = [distinct[i] for i in np.random.default_rng(seed).permutation(len(distinct))]
    positions = {key: position for position, key in enumerate(distinct)}
    return np.array([positions[key] for key in keys], np.int32), distinct


def _rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_shop(folder: Path, seed: int = 0) -> Shop:
    """Purchases, carts and views with a customer. An order defaults to a customer's day.

    Another ``seed`` numbers everything in another order, as a shop with other keys would.
    """
    kinds = {kind.name.lower(): kind for kind in LineKind}
    events = [
        row
        for row in _rows(folder / "events.csv.gz")
        if row["kind"] in kinds and row["customer"] and float(row["quantity"]) > 0
    ]
    kind = np.array([kinds[row["kind"]] for row in events], np.int8)
    details = {row["product"]: row for row in _rows(folder / "products.csv.gz")}
    customer, customer_keys = _number([row["customer"] for row in events], seed)
    product, product_keys = _number([row["product"] for row in events], seed)
    order, order_keys = _number(
        [row["order"] or f"{row['customer']}/{row['timestamp'][:10]}" for row in events], seed
    )
    time = np.array([row["timestamp"] for row in events], "datetime64[s]").astype(np.int64)
    categories = [details.get(key, {}).get("category", "") for key in product_keys]
    filed = [position for position, name in enumerate(categories) if name]
    category, category_keys = _number([categories[position] for position in filed], seed)
    dataset = Dataset(
        lines=Lines(
            customer=customer,
            product=product,
            order=np.where(kind == LineKind.PURCHASE, order, -1),
            time=time,
            quantity=np.array([row["quantity"] for row in events], np.float32),
            kind=kind,
        ),
        now=int(time.max()) + 1,
        identified=np.ones(len(customer_keys), np.bool_),
        texts=[details.get(key, {}).get("title", "") for key in product_keys],
        prices=np.array(
            [details.get(key, {}).get("price") or "nan" for key in product_keys], np.float32
        ),
        product_categories=np.column_stack([filed, category]).astype(np.int32),
        category_count=len(category_keys),
    )
    return Shop(dataset, product_keys, order_keys)


def read_gowalla(folder: Path) -> tuple[Dataset, Lines]:
    """The training set, with one order for each user and no times, and the test lines."""
    train, test = (_read_pairs(folder / f"{part}.txt.gz") for part in ("train", "test"))
    dataset = Dataset(
        lines=train,
        now=DAY,
        identified=np.ones(int(train.customer.max()) + 1, np.bool_),
        texts=[""] * (int(max(train.product.max(), test.product.max())) + 1),
        product_categories=np.empty((0, 2), np.int32),
        category_count=0,
    )
    return dataset, test


def _read_pairs(path: Path) -> Lines:
    with gzip.open(path, "rt") as file:
        rows = [line.split() for line in file]
    pairs = np.array([(row[0], item) for row in rows for item in row[1:]], np.int32)
    customer, product = pairs.T.copy()
    return Lines(
        customer=customer,
        product=product,
        order=customer,
        time=np.zeros(len(pairs), np.int64),
        quantity=np.ones(len(pairs), np.float32),
        kind=np.zeros(len(pairs), np.int8),
    )
