"""The shop as it stood at an earlier cutoff, and what its customers did next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import (
    Arrays,
    BuildOptions,
    Dataset,
    History,
    LineKind,
    Lines,
    Positions,
    Query,
)
from django_recs.engine.data.arrays import pointers, run_starts
from django_recs.engine.data.clock import TOLERANCE, Clock
from django_recs.engine.data.purchases import CustomerItems
from django_recs.engine.ranking.ranker import Plan, Ranker
from django_recs.engine.training.prepare import prepare
from django_recs.engine.training.rows import RowBuilder
from django_recs.lists import ListType

Progress = Callable[[str], None]
BLOCK = 2000


def select(lines: Lines, chosen: NDArray[Any]) -> Lines:
    return Lines(**{field.name: getattr(lines, field.name)[chosen] for field in fields(lines)})


def dated_purchases(dataset: Dataset) -> NDArray[np.bool_]:
    lines = dataset.lines
    bought: NDArray[np.bool_] = (lines.kind == LineKind.PURCHASE) & (lines.quantity > 0)
    return bought & (lines.time <= dataset.now + TOLERANCE)


@dataclass(frozen=True, slots=True)
class Case:
    """A query as it could have been asked at a cutoff, and the items that were then bought."""

    query: Query
    # None when the list is not personal.
    customer: int | None
    answers: Positions


@dataclass(frozen=True)
class Split:
    """All that a build may see, and the purchases that are held back from it."""

    past: Dataset
    future: Lines
    # Of all products, since a right answer may be one that the past does not know.
    product_categories: Positions

    @classmethod
    def at(cls, dataset: Dataset, start: int, end: int) -> Self:
        lines = dataset.lines
        earlier = select(lines, lines.time < start)
        # The catalogue has no dates, so a product exists from its first line on.
        known = np.zeros(len(dataset.texts), np.bool_)
        known[earlier.product] = True
        pairs = dataset.product_categories.reshape(-1, 2)
        past = replace(
            dataset,
            lines=earlier,
            now=start,
            texts=[text if kept else "" for text, kept in zip(dataset.texts, known, strict=True)],
            product_categories=pairs[known[pairs[:, 0]]],
        )
        window = dated_purchases(dataset) & (lines.time >= start) & (lines.time < end)
        return cls(past, select(lines, window), pairs)

    @classmethod
    def windows(cls, dataset: Dataset, clock: Clock, days: float, count: int) -> Iterator[Self]:
        """The last windows that have a past, newest first."""
        for back in range(count):
            if (back + 1) * days < clock.span:
                start, end = clock.time(-(back + 1) * days), clock.time(-back * days)
                yield cls.at(dataset, start + 1, end + 1)

    def cases(
        self, list_type: ListType, sample: int | None = None, *, anchors_per_order: int = 1
    ) -> list[Case]:
        """The cases with a right answer; at most ``sample`` of them, the same ones each time."""
        found = (
            self._customers(list_type)
            if list_type.is_personal
            else self._orders(list_type, anchors_per_order)
        )
        return list(islice(found, sample))

    def _customers(self, list_type: ListType) -> Iterator[Case]:
        for customer, rows in _shuffled_groups(self.future.customer):
            if not self.past.identified[customer]:
                continue
            history = self.history(customer)
            had = set(history.product[history.kind == LineKind.PURCHASE.value].tolist())
            if not had:
                continue
            bought = set(self.future.product[rows].tolist())
            if list_type.holds_categories:
                had, bought = self.categories_of(had), self.categories_of(bought)
            if answers := (bought & had if list_type.ranks == "own products" else bought - had):
                query = Query(list_type=list_type, now=self.past.now, history=history)
                yield Case(query, customer, np.array(sorted(answers), np.int32))

    def _orders(self, list_type: ListType, anchors_per_order: int) -> Iterator[Case]:
        random = np.random.default_rng(0)
        for turn in range(anchors_per_order):
            for _, rows in _shuffled_groups(self.future.order):
                products = np.unique(self.future.product[rows])
                known = products[self.sold[products]]
                if len(products) > 1 and len(known) > turn:
                    anchor = known[random.integers(len(known), size=1)]
                    query = Query(list_type=list_type, now=self.past.now, anchors=anchor)
                    yield Case(query, None, products[products != anchor])

    def history(self, customer: int) -> History:
        lines, (order, bounds) = self.past.lines, self._by_customer
        rows = order[bounds[customer] : bounds[customer + 1]]
        return History(
            product=lines.product[rows],
            time=lines.time[rows],
            quantity=lines.quantity[rows],
            kind=lines.kind[rows],
        )

    def pairs(self, list_type: ListType) -> CustomerItems:
        """Who had bought which of the items that the list ranks."""
        if not list_type.holds_categories:
            return self._pairs
        return self._pairs.by_category(self.past.product_categories, self.past.category_count)

    @cached_property
    def _pairs(self) -> CustomerItems:
        lines = select(self.past.lines, dated_purchases(self.past))
        shape, ages = (
            (len(self.past.identified), len(self.past.texts)),
            np.zeros_like(lines.quantity),
        )
        return CustomerItems.collect(
            shape, lines.customer, lines.product, ages, ages, lines.quantity
        )

    @cached_property
    def sold(self) -> NDArray[np.bool_]:
        sold = np.zeros(len(self.past.texts), np.bool_)
        sold[self.past.lines.product[dated_purchases(self.past)]] = True
        return sold

    @cached_property
    def _by_customer(self) -> tuple[NDArray[Any], NDArray[Any]]:
        customer = self.past.lines.customer
        return np.argsort(customer).astype(np.int32), pointers(customer, len(self.past.identified))

    @cached_property
    def _categories(self) -> list[list[int]]:
        categories: list[list[int]] = [[] for _ in self.past.texts]
        for product, category in self.product_categories.reshape(-1, 2).tolist():
            categories[product].append(category)
        return categories

    def categories_of(self, products: set[int]) -> set[int]:
        categories = self._categories
        return {category for product in products for category in categories[product]}


def _shuffled_groups(keys: Positions) -> Iterator[tuple[int, NDArray[Any]]]:
    order = np.argsort(keys, kind="stable")
    bounds = np.append(run_starts(keys[order]), len(order))
    for group in np.random.default_rng(0).permutation(len(bounds) - 1).tolist():
        yield int(keys[order[bounds[group]]]), order[bounds[group] : bounds[group + 1]]


class Replay:
    """A build that is held in memory, and computes only the rows that its cases read."""

    def __init__(
        self,
        past: Dataset,
        options: BuildOptions,
        weights: Arrays | None,
        progress: Callable[[], None],
    ) -> None:
        prepared = prepare(past, options)
        self.ranker = Ranker(prepared.model, prepared.trends, weights, options)
        self.product_rows: dict[int, bytes] = {}
        self._builder = RowBuilder(prepared.inputs)
        self._progress = progress

    def plans(self, cases: Sequence[Case]) -> Iterator[tuple[Plan, bytes | None]]:
        """Each case's plan and customer row, with ``product_rows`` filled in for it."""
        for start in range(0, len(cases), BLOCK):
            self._progress()
            block = cases[start : start + BLOCK]
            plans = [self.ranker.plan(case.query) for case in block]
            needed = {row for plan in plans for row in plan.rows_needed.tolist()}
            missing = sorted(needed - self.product_rows.keys())
            rows = self._builder.product_rows(np.array(missing, np.int32))
            self.product_rows.update(zip(missing, rows, strict=True))
            self._progress()
            yield from zip(plans, self._customer_rows(block), strict=True)

    def top(self, cases: Sequence[Case], count: int) -> list[Positions]:
        return [plan.rank(self.product_rows, row).top(count)[0] for plan, row in self.plans(cases)]

    def _customer_rows(self, cases: Sequence[Case]) -> Sequence[bytes | None]:
        if not self.ranker.strategy.reads_customer_row(cases[0].query.list_type):
            return [None] * len(cases)
        customers = np.array([case.customer for case in cases], np.int32)
        return [row.data for row in self._builder.customer_rows(customers)]
