"""Recognises a file's rows that the shop's own lines or an earlier import already hold.

Order numbers alone will not do, since two systems both have an order 1001. A known line is kept
as a mark: a hash of what it must share with a row, plus its time. Marks of lines that differ only
in time are close together, so a search in a sorted array finds them.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models import F
from numpy.typing import NDArray

from django_recs.db.bulk import primary
from django_recs.db.columns import SEPARATOR, in_chunks, read_columns
from django_recs.db.expressions import Thousandths
from django_recs.mirror.arrays import read_interests, read_shop
from django_recs.mirror.codes import NOBODY, Codes, KeyEncoder, mix, numbers
from django_recs.models import Import, InterestRow, Purchase, PurchaseRow
from django_recs.shop import Shop

# Two exports of one order may differ in time zone, or one may leave the time of day out.
LEEWAY = 86_399
IMPORTED, IN_SHOP = "already imported", "already in the shop's orders"


class Duplicates:
    """What the database held when this was made. ``digest`` is that of the file to be read."""

    def __init__(self, shop: Shop, digest: str) -> None:
        marks: defaultdict[str, list[Codes]] = defaultdict(list)
        for lines in read_shop(shop, KeyEncoder()):
            product = _signed(lines.product, lines.thousandths)
            by_buyer = mix(lines.buyer, product) + lines.timestamp
            marks["shop's order"].append(mix(lines.order, product) + lines.timestamp)
            marks["shop's buyer"].append(by_buyer[lines.buyer != NOBODY])
            marks["shop's second"].append(mix(product, lines.timestamp))
        _mark_imports(marks, digest)
        for events in read_interests(KeyEncoder()):
            marks["event"].append(mix(events.buyer, events.product, events.timestamp, events.kind))
        self._marks = {name: np.sort(np.concatenate(marks.pop(name))) for name in list(marks)}

    def among_purchases(self, rows: Sequence[PurchaseRow]) -> dict[int, str]:
        """The index of each row that is held already, with the reason to give."""
        if not (rows and self._marks):
            return {}
        timestamp = np.array([row.timestamp for row in rows], np.int64)
        buyer = _encode([row.customer or row.guest for row in rows])
        quantity = np.array([row.quantity for row in rows])
        product = _signed(_encode([row.product for row in rows]), quantity)
        by_order = mix(_encode([row.order for row in rows]), product) + timestamp
        imported = self._near("imported order", by_order, LEEWAY)
        if "line of this file" in self._marks:
            imported |= self._near("line of this file", _encode([row.line for row in rows]))
        # Without a customer, only a time given to the second is evidence enough.
        precise_guest = np.array([not row.customer for row in rows]) & (timestamp % 60 != 0)
        in_shop = (
            self._near("shop's order", by_order, LEEWAY)
            | self._near("shop's buyer", mix(buyer, product) + timestamp, LEEWAY)
            | (self._near("shop's second", mix(product, timestamp)) & precise_guest)
        )
        held = np.flatnonzero(imported | in_shop).tolist()
        return {index: IMPORTED if imported[index] else IN_SHOP for index in held}

    def among_events(self, rows: Sequence[InterestRow]) -> dict[int, str]:
        if not rows:
            return {}
        buyer = _encode([row.customer or row.guest for row in rows])
        product = _encode([row.product for row in rows])
        timestamp, kind = np.array([(row.timestamp, row.kind) for row in rows], np.int64).T
        held = self._near("event", mix(buyer, product, timestamp, kind))
        return dict.fromkeys(np.flatnonzero(held).tolist(), "already recorded or imported")

    def _near(self, name: str, marks: Codes, leeway: int = 0) -> NDArray[np.bool_]:
        known = self._marks.get(name, marks[:0])
        return known.searchsorted(marks - leeway) < known.searchsorted(marks + leeway, "right")


def _mark_imports(marks: defaultdict[str, list[Codes]], digest: str) -> None:
    finished = primary(Import).filter(status=Import.Status.FINISHED)
    digests = dict(finished.values_list("source", "digest"))
    if not digests:
        return
    of_this_file = [source for source in digests if digests[source] == digest]
    values = {name: F(name) for name in ("source", "order", "product", "timestamp", "line")}
    for chunk in in_chunks(primary(Purchase)):
        rows = chunk.filter(source__in=digests)
        count, texts = read_columns(rows, **values, quantity=Thousandths(F("quantity")))
        if not count:
            continue
        source, order, product, line = (
            KeyEncoder().encode_joined(texts[name], count)
            for name in ("source", "order", "product", "line")
        )
        product = _signed(product, numbers(texts["quantity"]))
        marks["imported order"].append(mix(order, product) + numbers(texts["timestamp"]))
        if of_this_file:
            # By line number, so that a row is known whatever flags it was read with.
            marks["line of this file"].append(line[np.isin(source, _encode(of_this_file))])


def _signed(product: Codes, quantity: NDArray[Any]) -> Codes:
    """A return is not a duplicate of the purchase that it takes back."""
    return mix(product, (quantity < 0).astype(np.int64))


def _encode(keys: Sequence[str]) -> Codes:
    return KeyEncoder().encode_joined(SEPARATOR.join(keys), len(keys))
