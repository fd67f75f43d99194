"""Recognises a file's rows that the shop's own lines or an earlier import already hold.

Order numbers alone will not do, since two systems both have an order 1001. A known line is kept
as a hash of what it must share with a row, plus its time, so one sorted array finds near times.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from django.db.models import F
from numpy.typing import NDArray

from django_recs.db.bulk import primary
from django_recs.db.columns import SEPARATOR, in_chunks, read_columns
from django_recs.mirror.arrays import read_shop
from django_recs.mirror.codes import NOBODY, Codes, KeyEncoder, mix, numbers
from django_recs.models import Import, Purchase
from django_recs.shop import Shop

# The values of ``PurchaseRow._fields``.
Line: TypeAlias = tuple[str, str, str, str, str, str, int, float]

# Two exports of one order may differ in time zone, or one may leave the time of day out.
LEEWAY = 86_399


class Duplicates:
    def __init__(self, shop: Shop, digest: str) -> None:
        self._shop_by_order, self._shop_by_buyer, self._shop_by_second = (
            _Marks(),
            _Marks(),
            _Marks(),
        )
        self._imported, self._same_file = _Marks(), _Marks()
        self._earliest, self._latest = np.inf, -np.inf
        for lines in read_shop(shop, KeyEncoder()):
            self._cover(lines.timestamp)
            self._shop_by_order.add(mix(lines.order, lines.product) + lines.timestamp)
            self._shop_by_second.add(mix(lines.product, lines.timestamp))
            known = lines[lines.buyer != NOBODY]
            self._shop_by_buyer.add(mix(known.buyer, known.product) + known.timestamp)
        self._add_imports(digest)

    def find(self, lines: Sequence[Line]) -> dict[int, str]:
        """The index of each line that is held already, with the reason to give."""
        timestamp = np.array([line[6] for line in lines], np.int64)
        in_range = (timestamp >= self._earliest - LEEWAY) & (timestamp <= self._latest + LEEWAY)
        if not (in_range.any() or self._same_file):
            return {}
        order = _encode([line[1] for line in lines])
        buyer = _encode([line[3] or line[4] for line in lines])
        product = _encode([line[5] for line in lines])
        by_order = mix(order, product) + timestamp
        imported = self._imported.near(by_order, LEEWAY)
        if self._same_file:
            imported |= self._same_file.near(np.array([int(line[2]) for line in lines]))
        # Without a customer, only a time given to the second is evidence enough.
        precise_guest = np.array([not line[3] for line in lines]) & (timestamp % 60 != 0)
        in_shop = (
            self._shop_by_order.near(by_order, LEEWAY)
            | self._shop_by_buyer.near(mix(buyer, product) + timestamp, LEEWAY)
            | (self._shop_by_second.near(mix(product, timestamp)) & precise_guest)
        )
        return {
            **dict.fromkeys(np.flatnonzero(in_shop).tolist(), "already in the shop's orders"),
            **dict.fromkeys(np.flatnonzero(imported).tolist(), "already imported"),
        }

    def _add_imports(self, digest: str) -> None:
        finished = primary(Import).filter(status=Import.Status.FINISHED)
        digests = dict(finished.values_list("source", "digest"))
        if not digests:
            return
        of_same_file = KeyEncoder().encode(
            source for source in digests if digests[source] == digest
        )
        values = {name: F(name) for name in ("source", "order", "product", "timestamp", "line")}
        for chunk in in_chunks(primary(Purchase)):
            count, columns = read_columns(chunk.filter(source__in=digests), **values)
            if not count:
                continue
            source, order, product = (
                KeyEncoder().encode_joined(columns[name], count)
                for name in ("source", "order", "product")
            )
            timestamp = numbers(columns["timestamp"])
            self._cover(timestamp)
            self._imported.add(mix(order, product) + timestamp)
            if len(of_same_file):
                # By line number, so that it is known whatever flags it was read with.
                self._same_file.add(numbers(columns["line"])[np.isin(source, of_same_file)])

    def _cover(self, timestamps: Codes) -> None:
        self._earliest = min(self._earliest, timestamps.min())
        self._latest = max(self._latest, timestamps.max())


class _Marks:
    """A set of integers, eight bytes each. All are added before the first is looked up."""

    def __init__(self) -> None:
        self._added: list[Codes] = []
        self._sorted: Codes = np.empty(0, np.int64)

    def __bool__(self) -> bool:
        return bool(self._added or len(self._sorted))

    def add(self, marks: Codes) -> None:
        self._added.append(marks)

    def near(self, marks: Codes, leeway: int = 0) -> NDArray[np.bool_]:
        if self._added:
            self._sorted, self._added = np.concatenate(self._added), []
            self._sorted.sort()
        first = self._sorted.searchsorted(marks - leeway)
        return first < self._sorted.searchsorted(marks + leeway, side="right")


def _encode(keys: Sequence[str]) -> Codes:
    return KeyEncoder().encode_joined(SEPARATOR.join(keys), len(keys))
