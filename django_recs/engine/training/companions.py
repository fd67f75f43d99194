"""Which products may be called "often bought together"."""

from itertools import pairwise

import numpy as np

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
        orders = self._orders[positions]
        together = (orders @ self._contents).multiply(self._buyers(orders) >= OFTEN_BUYERS).tocsr()
        own, other = (
            sparse.per_entry(together, self._share[positions]),
            self._share[together.indices],
        )
        # What two products would share if they fell into orders at random, and its variance.
        expected = self._order_count * own * other
        spread = np.sqrt(expected * (1 - own) * (1 - other))
        often = together.data > expected + BEYOND_CHANCE * spread + 1e-6
        return sparse.without_self(sparse.select(together, often), positions)

    def _buyers(self, orders: Matrix) -> Matrix:
        """From product × order to product × product, where each customer counts once."""
        product = sparse.per_entry(orders, np.arange(orders.shape[0], dtype=np.int64))
        # A customer's orders are adjacent, so each run is one customer's orders of one product.
        runs = run_starts(product << 32 | self._customer[orders.indices])
        bounds = np.append(runs, orders.nnz)
        bought = (
            sparse.matrix(orders.data, orders.indices, bounds, orders.shape[1]) @ self._contents
        )
        ones = np.ones(len(runs), np.float32)
        adding = sparse.matrix(
            ones, np.arange(len(runs)), runs.searchsorted(orders.indptr), len(runs)
        )
        return adding @ sparse.with_data(bought, np.ones(bought.nnz, np.float32))
