"""Asks the engine for a list, translating between the shop's keys and the build's positions."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from django_recs.engine.data import History, Positions, Query
from django_recs.engine.ranking.results import Ranking
from django_recs.lists import ListType
from django_recs.serving.candidates import Candidate, KeyedReason
from django_recs.serving.narrowing import Narrowing
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.state import ServingState
from django_recs.storage.parts import ItemKeys
from django_recs.storage.snapshot import Snapshot


class ModelRanker:
    """Ranks by the live build, and by the caller's history as it is now."""

    def __init__(self, ranking: Ranking, keys: ItemKeys, list_type: ListType) -> None:
        self._ranking, self._products = ranking, keys.products
        self._keys, self._positions = keys.products, keys.product_positions
        if list_type.holds_categories:
            self._keys, self._positions = keys.categories, keys.category_positions

    def candidates(self, depth: int) -> Iterator[Candidate]:
        done, depth = 0, max(depth, 1)
        while True:
            positions, scores = self._ranking.top(depth)
            keys = map(self._keys.__getitem__, positions[done:].tolist())
            yield from map(Candidate, keys, scores[done:].tolist())
            if len(positions) < depth:
                return
            done, depth = depth, depth * 8

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]:
        return [
            (reason.code, None if reason.because is None else self._products[reason.because])
            for reason in self._ranking.reasons(_positions(keys, self._positions))
        ]

    def explain(self, key: str) -> tuple[dict[str, float], list[tuple[str, float]]]:
        """The shares of an item's score: by family of features, and by the caller's products."""
        why = self._ranking.explain(self._positions[key])
        return why.shares, [(self._products[position], share) for position, share in why.sources]


def model_rankers(
    lists: Sequence[ResolvedRequest], state: ServingState, now: int
) -> list[ModelRanker]:
    """Reads the stored rows that all the lists need together."""
    assert state.snapshot
    assert state.alias
    snapshot, keys = state.snapshot, state.snapshot.keys
    within = _within(lists[0].narrowing, snapshot)
    plans = [snapshot.ranker.plan(_query(one, keys, within, now)) for one in lists]
    needed = set().union(*(plan.rows_needed.tolist() for plan in plans))
    customers = [
        one.customer if plan.needs_customer_row else None
        for one, plan in zip(lists, plans, strict=True)
    ]
    products = [keys.products[position] for position in needed]
    rows = snapshot.rows(state.alias, products, list(filter(None, customers)))
    by_position = {keys.product_positions[key]: row for key, row in rows.products.items()}
    # A customer's row holds what their neighbours bought, who may have been forgotten since.
    for customer, neighbours in rows.neighbours.items() if state.revision.forgotten else ():
        if any(map(state.revision.has_forgotten, [customer, *neighbours])):
            del rows.customers[customer]
    return [
        ModelRanker(plan.rank(by_position, rows.customers.get(customer or "")), keys, one.list_type)
        for one, plan, customer in zip(lists, plans, customers, strict=True)
    ]


def _within(narrowing: Narrowing, snapshot: Snapshot) -> Positions | None:
    keys, within = snapshot.keys, None
    if narrowing.categories is not None:
        wanted = _positions(narrowing.categories, keys.category_positions)
        members = snapshot.ranker.catalogue.memberships.members
        within = np.concatenate([np.empty(0, np.int32), *map(members, wanted[wanted >= 0])])
    if narrowing.only is not None:
        selected = _positions(list(narrowing.only), keys.product_positions)
        within = selected[selected >= 0] if within is None else np.intersect1d(within, selected)
    return within


def _query(resolved: ResolvedRequest, keys: ItemKeys, within: Positions | None, now: int) -> Query:
    """Products that are newer than the build are left out: it knows nothing of them."""
    activity, history = resolved.activity, None
    if activity.products:
        product, numbers = _positions(activity.products, keys.product_positions), activity.numbers
        if product.min() < 0:
            product, numbers = product[product >= 0], numbers[:, product >= 0]
        history = History(
            product=product,
            time=numbers[0],
            quantity=np.maximum(numbers[1], 1).astype(np.float32) / 1000,
            kind=numbers[2].astype(np.int8),
        )
    anchors = _positions(resolved.anchors, keys.product_positions)
    return Query(
        list_type=resolved.list_type,
        now=now,
        history=history,
        anchors=anchors[anchors >= 0],
        within=within,
        fill=resolved.fill,
        variety=resolved.variety,
    )


def _positions(keys: Sequence[str], known: dict[str, int]) -> Positions:
    """-1 for a key that the build lacks."""
    return np.fromiter(map(known.get, keys, repeat(-1)), np.int32, len(keys))
