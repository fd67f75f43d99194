"""Purchases and order lines, read into arrays of codes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Self
from uuid import UUID

import numpy as np
from django.db.models import F, QuerySet, UUIDField
from numpy.typing import NDArray

from django_recs.db.bulk import primary
from django_recs.db.columns import map_chunks, read_columns
from django_recs.db.expressions import Thousandths
from django_recs.mirror.codes import NOBODY, Codebook, Codes, mix, numbers
from django_recs.mirror.lines import counted_lines, line_values
from django_recs.models import Import, Purchase
from django_recs.shop import Shop, keys
from django_recs.shop.schema import AnyField, key_field

Tidy = Callable[[str], str] | None


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """One entry for each line."""

    # For the shop's own lines, the code of the order's key.
    order: Codes
    # The customer's code, else the guest's, else NOBODY.
    buyer: Codes
    is_customer: NDArray[np.bool_]
    product: Codes
    timestamp: Codes
    thousandths: Codes

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(**{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    def hashes(self) -> Codes:
        return mix(*(getattr(self, f.name) for f in fields(self)))

    @classmethod
    def joined(cls, ledgers: Iterable[Self]) -> Self:
        parts = list(ledgers)
        columns: dict[str, Any] = {}
        for f in fields(cls):
            empty = np.empty(0, bool if f.name == "is_customer" else np.int64)
            columns[f.name] = np.concatenate([empty, *(getattr(part, f.name) for part in parts)])
        return cls(**columns)


def read_shop(shop: Shop, book: Codebook) -> Iterator[Ledger]:
    schema = shop.schema
    tidy: dict[str, Tidy] = {
        "order": _tidier(schema.order.key_field),
        "customer": _tidier(schema.customer.key_field),
        "guest": keys.guest_key,
        "product": _tidier(key_field(schema.product_model)),
    }
    values = line_values(schema)
    if schema.guest is None:
        del values["guest"]
    return _read_all(counted_lines(shop), values, book, tidy)


def read_mirror(book: Codebook) -> Iterator[Ledger]:
    """The purchases that stand for the shop's lines."""
    # As a negation, the filter cannot tempt a database off the range of the primary key.
    purchases = primary(Purchase).exclude(source__gt=Purchase.SHOP)
    return _read_all(purchases, _purchase_values(), book, {})


def read_orders(book: Codebook, orders: Iterable[str]) -> Ledger:
    """The purchases of a few of the shop's orders."""
    purchases = primary(Purchase).filter(source=Purchase.SHOP, order__in=orders)
    return _read(purchases, _purchase_values(), book, {})


def read_other_sources(book: Codebook) -> Iterator[Ledger]:
    """Imported and recorded purchases."""
    if primary(Purchase).filter(source__gt=Purchase.SHOP).exists():
        values = {**_purchase_values(), "source": F("source")}
        counted = primary(Purchase).exclude(source__in=Import.unfinished_sources())
        yield from _read_all(counted.exclude(source=Purchase.SHOP), values, book, {})


def _purchase_values() -> dict[str, Any]:
    names = ("order", "customer", "guest", "product", "timestamp", "quantity")
    return {name: F(name) for name in names}


def _read_all(
    rows: QuerySet[Any], values: dict[str, Any], book: Codebook, tidy: dict[str, Tidy]
) -> Iterator[Ledger]:
    return filter(None, map_chunks(lambda chunk: _read(chunk, values, book, tidy), rows))


def _read(
    rows: QuerySet[Any], values: dict[str, Any], book: Codebook, tidy: dict[str, Tidy]
) -> Ledger:
    count, columns = read_columns(rows, **{**values, "quantity": Thousandths(values["quantity"])})
    if not count:
        return Ledger.joined([])

    def codes(name: str) -> Codes:
        return book.encode_joined(columns[name], count, tidy.get(name))

    customer = codes("customer")
    is_customer = customer != NOBODY
    return Ledger(
        order=mix(codes("source"), codes("order")) if "source" in columns else codes("order"),
        buyer=np.where(is_customer, customer, codes("guest")) if "guest" in columns else customer,
        is_customer=is_customer,
        product=codes("product"),
        timestamp=numbers(columns["timestamp"]),
        thousandths=numbers(columns["quantity"]),
    )


def _tidier(field: AnyField) -> Tidy:
    """Some databases print a UUID without its dashes."""
    return (lambda text: str(UUID(text))) if isinstance(field, UUIDField) else None
