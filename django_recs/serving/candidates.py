"""A list in the shop's keys, best first, before the shop has said what it may show."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Protocol

import numpy as np

from django_recs.engine.data import History, Positions, Query
from django_recs.lists import LISTS
from django_recs.serving.reading import Events, ServingState, read_rows
from django_recs.serving.snapshot import Snapshot
from django_recs.shop import clock
from django_recs.shop.keys import unpack

# A reason's code, and the key of the product that it names.
KeyedReason = tuple[str, str | None]


@dataclass(frozen=True, kw_only=True, slots=True)
class ResolvedRequest:
    """A ``ListRequest`` in keys."""

    name: str
    customer: str | None
    events: Events
    # The page's products, then the cart's.
    anchors: list[str]
    page_products: list[str]
    # Never to be shown; the anchors are among them in a list of products.
    excluded: frozenset[str]
    # Empty for a category that the shop cannot have.
    category: str | None
    subcategories: tuple[str, ...] = ()


class Candidates(Protocol):
    def top(self, count: int) -> list[tuple[str, float]]:
        """Keys and scores. A shorter list is the start of a longer one."""

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]: ...


class ModelRanker:
    """Ranked from the live build and the caller's history as it is now."""

    def __init__(
        self, question: ResolvedRequest, reading: ServingState, snapshot: Snapshot
    ) -> None:
        keys = snapshot.keys
        self._products = keys.products
        of_categories = question.name == "categories"
        self._keys = keys.categories if of_categories else keys.products
        self.positions = keys.category_positions if of_categories else keys.product_positions
        plan = snapshot.ranker.plan(_query(question, snapshot))
        needed = [keys.products[position] for position in plan.rows_needed.tolist()]
        customer = question.customer if question.name != "buy_again" else None
        rows = read_rows(reading, needed, customer)
        own_row = rows.customer
        if reading.revision.forgotten and any(
            map(reading.revision.has_forgotten, [customer or "", *unpack(rows.neighbours)])
        ):
            own_row = None  # It holds what a forgotten customer bought.
        by_position = {keys.product_positions[key]: row for key, row in rows.products.items()}
        self.ranking = plan.rank(by_position, own_row)

    def top(self, count: int) -> list[tuple[str, float]]:
        positions, scores = self.ranking.top(count)
        return list(
            zip(map(self._keys.__getitem__, positions.tolist()), scores.tolist(), strict=True)
        )

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        positions = np.array([self.positions[key] for key in keys], np.int32)
        return [
            (reason.code, None if reason.because is None else self._products[reason.because])
            for reason in self.ranking.reasons(positions)
        ]


def _query(question: ResolvedRequest, snapshot: Snapshot) -> Query:
    """Products that are newer than the build are left out: it knows nothing of them."""
    keys = snapshot.keys
    anchors = _positions(question.anchors, keys.product_positions)
    history = None
    if question.events.products:
        product = _positions(question.events.products, keys.product_positions)
        numbers = question.events.numbers
        if product.min() < 0:
            product, numbers = product[product >= 0], numbers[:, product >= 0]
        history = History(
            product=product,
            time=numbers[0],
            quantity=np.maximum(numbers[1], 1).astype(np.float32) / 1000,
            kind=numbers[2].astype(np.int8),
        )
    within = None
    if question.category is not None:
        wanted = _positions([question.category, *question.subcategories], keys.category_positions)
        members = snapshot.ranker.catalogue.memberships.members
        within = np.concatenate([np.empty(0, np.int32), *map(members, wanted[wanted >= 0])])
    return Query(
        list_type=LISTS[question.name],
        now=clock.now(),
        history=history,
        anchors=anchors[anchors >= 0],
        within=within,
    )


def _positions(keys: Sequence[str], known: dict[str, int]) -> Positions:
    return np.fromiter(map(known.get, keys, repeat(-1)), np.int32, len(keys))
