"""Asks the engine for a list, translating between the shop's keys and the build's positions."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from django_recs.engine.data import History, Positions, Query
from django_recs.serving.candidates import Candidate, KeyedReason
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.state import ServingState
from django_recs.shop import clock
from django_recs.storage.live import read_rows
from django_recs.storage.snapshot import Snapshot


class ModelRanker:
    """Ranks by the live build, and by the caller's history as it is now."""

    def __init__(self, resolved: ResolvedRequest, state: ServingState) -> None:
        assert state.snapshot
        assert state.alias
        keys, list_type = state.snapshot.keys, resolved.list_type
        self._products = keys.products
        self._keys, self._positions = keys.products, keys.product_positions
        if list_type.holds_categories:
            self._keys, self._positions = keys.categories, keys.category_positions
        plan = state.snapshot.ranker.plan(_query(resolved, state.snapshot))
        needed = [keys.products[position] for position in plan.rows_needed.tolist()]
        customer = resolved.customer if plan.needs_customer_row else None
        rows = read_rows(state.alias, state.snapshot.manifest, needed, customer)
        # The customer's row holds what their neighbours bought, who may have been forgotten since.
        is_stale = any(map(state.revision.has_forgotten, [customer or "", *rows.neighbours]))
        by_position = {keys.product_positions[key]: row for key, row in rows.products.items()}
        self._ranking = plan.rank(by_position, None if is_stale else rows.customer)

    def candidates(self, depth: int) -> Iterator[Candidate]:
        """All of them, best first. Only ``depth`` are sorted until more are asked for."""
        done = 0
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


def _query(resolved: ResolvedRequest, snapshot: Snapshot) -> Query:
    """Products that are newer than the build are left out: it knows nothing of them."""
    keys, activity = snapshot.keys, resolved.activity
    history = within = None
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
    if resolved.categories is not None:
        wanted = _positions(resolved.categories, keys.category_positions)
        members = snapshot.ranker.catalogue.memberships.members
        within = np.concatenate([np.empty(0, np.int32), *map(members, wanted[wanted >= 0])])
    anchors = _positions(resolved.anchors, keys.product_positions)
    return Query(
        list_type=resolved.list_type,
        now=clock.now(),
        history=history,
        anchors=anchors[anchors >= 0],
        within=within,
    )


def _positions(keys: Sequence[str], known: dict[str, int]) -> Positions:
    """-1 for a key that the build lacks."""
    return np.fromiter(map(known.get, keys, repeat(-1)), np.int32, len(keys))
