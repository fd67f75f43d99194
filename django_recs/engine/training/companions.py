"""Which products may be called "often bought together"."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from django_recs.engine.data import Positions, sparse
from django_recs.engine.data.arrays import run_starts
from django_recs.engine.data.purchases import Baskets, CustomerItems
from django_recs.engine.data.sparse import Matrix
from django_recs.engine.ranking.codes import OFTEN_BUYERS

# Standard deviations above chance. Chance alone gets this far one time in twenty.
BEYOND_CHANCE = 1.645
# A longer order says nothing of any pair in it, and would cost its length squared.
LONGEST_ORDER = 200
# Pairs of lines at a time, which bounds the memory.
BATCH = 2_000_000
# One sum counts two things: each buyer adds this, and each order adds one.
BUYER = 1 << 32


class Companions:
    """Counts the orders, and the different buyers, that pairs of products share."""

    def __init__(self, baskets: Baskets, pairs: CustomerItems) -> None:
        trusted = pairs.trust[baskets.customer] > 0
        counted = trusted & (baskets.lengths > 1) & (baskets.lengths <= LONGEST_ORDER)
        contents = baskets.matrix(np.ones(len(baskets.item), np.float32))
        self._contents = sparse.select(contents, baskets.per_entry(counted))
        self._orders = sparse.transposed(self._contents)
        self._work = self._orders @ baskets.lengths.astype(np.float64)
        self._customer, self._order_count = baskets.customer, max(int(trusted.sum()), 1)
        # Chance is reckoned from long orders too, so leaving them out can only weaken a claim.
        orders = np.bincount(baskets.item, baskets.per_entry(trusted), baskets.width)
        self._share = orders / self._order_count

    def rows(self, positions: Positions) -> Matrix:
        """For each product, the number of orders that it shares with each frequent companion."""
        starts = run_starts(np.cumsum(self._work[positions]) // BATCH).tolist()
        batches = pairwise([*starts, len(positions)])
        return sparse.stacked([self._rows(positions[start:end]) for start, end in batches])

    def _rows(self, positions: Positions) -> Matrix:
        together = self._count(self._orders[positions])
        own = sparse.per_entry(together, self._share[positions])
        other = self._share[together.indices]
        # What two products would share if they fell into orders at random, and how that varies.
        expected = self._order_count * own * other
        spread = np.sqrt(expected * (1 - own) * (1 - other))
        often = together.data > expected + BEYOND_CHANCE * spread + 1e-6
        return sparse.without_self(sparse.select(together, often), positions)

    def _count(self, orders: Matrix) -> Matrix:
        """From product × order to the orders shared with other products, by enough buyers."""
        product = sparse.per_entry(orders, np.arange(orders.shape[0], dtype=np.int64))
        # A customer's orders are adjacent, so each run is one customer's orders of one product.
        runs = run_starts(product << 32 | self._customer[orders.indices])
        by_run = sparse.matrix(
            orders.data, orders.indices, np.append(runs, orders.nnz), orders.shape[1]
        )
        bought: Any = by_run @ self._contents
        bought.data = bought.data.astype(np.int64) + BUYER
        bounds = runs.searchsorted(orders.indptr)
        adding = csr_matrix(
            (np.ones(len(runs), np.int64), np.arange(len(runs)), bounds),
            (len(bounds) - 1, len(runs)),
        )
        sums = adding @ bought
        enough = sums.data >= OFTEN_BUYERS * BUYER
        sums.data &= BUYER - 1
        return sparse.select(sums, enough)
