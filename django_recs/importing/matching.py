"""Finds the shop's products and customers by what a file calls them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.db.models import CharField, EmailField, TextField

from django_recs.db.bulk import primary
from django_recs.db.columns import in_chunks
from django_recs.importing.cell_values import clean_id, ungrouped
from django_recs.importing.read_options import ImportRefused
from django_recs.shop import keys
from django_recs.shop.line_paths import is_address
from django_recs.shop.paths import AnyField, FieldPath, ModelClass, ShopError, follow
from django_recs.shop.schema import Schema


class Matcher:
    """Finds primary keys by a field's value. Letter case counts only where it tells two apart."""

    def __init__(self, field: AnyField, pairs: Iterable[tuple[Any, Any]]) -> None:
        self.field = field
        # From a value in lower case to each of its spellings, with that spelling's key.
        self._entries: dict[str, list[tuple[str, str]]] = {}
        for value, key in pairs:
            if value not in (None, "") and key is not None:
                text = str(value)
                # As the file's ids are cleaned, so that a SKU "10.0" still matches itself.
                with suppress(ValueError):
                    text = clean_id(text)
                self._entries.setdefault(text.casefold(), []).append((text, str(key)))

    def find(self, text: str) -> set[str]:
        return self._find(text) or self._find(ungrouped(text))

    def _find(self, text: str) -> set[str]:
        if text not in self._entries and not isinstance(self.field, CharField | TextField):
            text = keys.parse(self.field, text) or ""
        entries = self._entries.get(text.casefold(), ())
        exact = {key for spelling, key in entries if spelling == text}
        return exact or {key for _, key in entries}


class PlainCustomerMatcher:
    """For a shop with no table of customers, where any address, or else any id, is one."""

    def __init__(self, schema: Schema) -> None:
        self._path = path = schema.customer
        with_address = primary(schema.line_model).filter(**{f"{path.lookup}__contains": "@"})
        # A file may hold both for one buyer, and only that of the shop's own kind is the customer.
        self._takes_addresses = path.holds_addresses and (
            isinstance(path.key_field, EmailField) or "mail" in path.lookup or with_address.exists()
        )

    def find(self, text: str) -> set[str]:
        if is_address(text) != self._takes_addresses:
            return set()
        return {self._path.key_of(text) or self._path.key_of(ungrouped(text))} - {""}


def product_matcher(schema: Schema, lookup: str | None) -> Matcher:
    """Matches what an order line points to by ``lookup``. A variant gives its parent's key."""
    sold = schema.product
    path = _path(sold.model, lookup, "--product-field") if lookup else sold.match
    return Matcher(path.key_field, sold.keys_by(path.key_lookup))


def customer_matcher(schema: Schema, lookup: str | None) -> Matcher | PlainCustomerMatcher:
    model = schema.customer_model
    if model is None:
        return PlainCustomerMatcher(schema)
    path = _path(model, lookup, "--customer-field")
    chunks = in_chunks(primary(model).order_by().values_list(path.key_lookup, "pk"))
    return Matcher(path.key_field, (pair for chunk in chunks for pair in chunk))


def _path(model: ModelClass, lookup: str | None, flag: str) -> FieldPath:
    try:
        return follow(model, lookup or "pk", flag, many=True)
    except ShopError as error:
        raise ImportRefused(str(error)) from error
