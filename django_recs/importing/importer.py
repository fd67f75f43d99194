"""Turns a file's rows into purchases."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from django.db.models import IntegerField

from django_recs.importing import records
from django_recs.importing.duplicates import Duplicates, Line
from django_recs.importing.layouts import SHOPIFY
from django_recs.importing.matching import customer_matcher, product_matcher
from django_recs.importing.options import ImportRefused
from django_recs.importing.reader import CACHE_SIZE, OrderReader
from django_recs.importing.values import ungrouped
from django_recs.models import Import
from django_recs.privacy.imports import ErasedHistory
from django_recs.shop import Shop, clock, keys

BATCH_ROWS = 50_000
UNKNOWN_PRODUCT = "no such product"
_ORDER_NUMBER = re.compile(r"[\w#./-]{1,64}")


class Importer:
    """Skipped rows are counted in the reader, and ``taken`` counts the rest."""

    def __init__(
        self,
        shop: Shop,
        reader: OrderReader,
        *,
        product_field: str | None = None,
        customer_field: str | None = None,
    ) -> None:
        self.taken = 0
        self.with_customer = 0
        self._shop, self._reader = shop, reader
        self._products = product_matcher(shop.schema, product_field)
        self._customers = customer_matcher(shop.schema, customer_field)
        self._digest = file_digest(reader.table.path)
        keys_are_numbers = isinstance(self._products.field, IntegerField)
        if reader.table.layout is SHOPIFY and keys_are_numbers and not product_field:
            raise ImportRefused(
                "Shopify names products by SKU. Say which field holds it, "
                "such as --product-field sku."
            )

    def run(self, progress: Callable[[str], None]) -> Import | None:
        """The record of the import, or None if the file held nothing new."""
        with records.writing(self._reader.table.path.name, self._digest) as writer:
            for batch in self._batches(writer.record.source, progress):
                writer.write(batch)
        ErasedHistory().delete_imported()
        return writer.record if self.taken else None

    def rehearse(self, progress: Callable[[str], None]) -> None:
        """Counts as ``run`` would, and writes nothing."""
        for _ in self._batches("", progress):
            pass

    def _batches(self, source: str, progress: Callable[[str], None]) -> Iterator[list[Line]]:
        duplicates = Duplicates(self._shop, self._digest)
        lines, matched = self._lines(source), False
        while batch := list(islice(lines, BATCH_ROWS)):
            matched = True
            if held := duplicates.find(batch):
                for index in sorted(held):
                    self._reader.skip(held[index], int(batch[index][2]))
                batch = [line for index, line in enumerate(batch) if index not in held]
            self.taken += len(batch)
            self.with_customer += sum(1 for line in batch if line[3])
            yield batch
            if self._reader.table.progress:
                progress(f"Read {self._reader.table.progress:.0%}, taken {self.taken:,} rows")
        if not matched and UNKNOWN_PRODUCT in self._reader.skipped:
            examples = ", ".join(self._reader.examples[UNKNOWN_PRODUCT])
            raise ImportRefused(
                f"No product in the file is a {self._products.field.name!r} in the shop: "
                f"{examples}. Say which field holds these, such as --product-field sku."
            )

    def _lines(self, source: str) -> Iterator[Line]:
        find_products = lru_cache(CACHE_SIZE)(lambda text: tuple(self._products.find(text)))
        find_buyer = lru_cache(CACHE_SIZE)(self._buyer)
        order_key = lru_cache(CACHE_SIZE)(_order_key)
        erased = ErasedHistory()
        erased_at = lru_cache(CACHE_SIZE)(erased.erased_at)
        heading = None
        for buyer, product, number, date, quantity, _, _, line in self._reader:
            # An order's rows nearly always stand together.
            if (buyer, number, date) != heading:
                heading = buyer, number, date
                customer, guest = find_buyer(buyer)
                order, timestamp = order_key(number), clock.to_timestamp(date)
                is_erased = order in erased.orders or timestamp <= erased_at(customer, buyer)
            products = find_products(product)
            if len(products) != 1:
                reason = "matches several products" if products else UNKNOWN_PRODUCT
                self._reader.skip(reason, line, product)
            elif is_erased:
                self._reader.skip("order of a forgotten customer", line)
            else:
                yield source, order, str(line), customer, guest, products[0], timestamp, quantity

    def _buyer(self, text: str) -> tuple[str, str]:
        """A customer's key, or else a guest's hash."""
        found = self._customers.find(text) if text else set()
        if len(found) == 1:
            return found.pop(), ""
        # Many shops give every guest the id 0.
        return "", "" if text == "0" else keys.guest_key(ungrouped(text))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _order_key(order: str) -> str:
    """Anything but a plain number may name the customer, as an unnumbered order does."""
    order = ungrouped(order)
    return order if _ORDER_NUMBER.fullmatch(order) else keys.guest_key(order)
