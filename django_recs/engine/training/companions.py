"""Which products may be called "often bought together"."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from django_recs.engine.data import Floats, Positions, sparse
from django_recs.engine.data.arrays import run_starts
from django_recs.engine.data.packing import Graph, SharedOrders
from django_recs.engine.data.purchases import Baskets, CustomerItems
from django_recs.engine.data.sparse import Matrix
from django_recs.engine.ranking.codes import BEYOND_CHANCE, OFTEN_BUYERS

# A longer order says nothing of any pair in it, and would cost its length squared.
LONGEST_ORDER = 200
# The most frequent companions stay in a row, however faint their links have become with age.
KEPT = 20
FAINT = 1e-4
# Pairs of lines at a time, which bounds the memory.
BATCH = 2_000_000
# One sum counts two things: each buyer adds this, and each order adds one.
BUYER = 1 << 32


class Companions:
    """Counts the orders, and the different buyers, that pairs of products share."""

    def __init__(
        self, baskets: Baskets, pairs: CustomerItems, share: Floats, order_count: float
    ) -> None:
        """``share`` is each product's share of all ``order_count`` orders, but for resellers'."""
        trusted = pairs.trust[baskets.customer] > 0
        counted = trusted & (baskets.lengths > 1) & (baskets.lengths <= LONGEST_ORDER)
        contents = baskets.matrix(np.ones(len(baskets.item), np.float32))
        self._contents = sparse.select(contents, baskets.per_entry(counted))
        self._orders = sparse.transposed(self._contents)
        self._work = self._orders @ baskets.lengths.astype(np.float64)
        self._customer, self._order_count = baskets.customer, order_count
        # Chance is reckoned from long orders too, so leaving them out can only weaken a claim.
        orders = np.bincount(baskets.item, baskets.per_entry(trusted), baskets.width)
        self._share = share.astype(np.float64)
        # How many more other lines than usual a product's orders have.
        other_lines = np.bincount(
            baskets.item, baskets.per_entry(trusted * (baskets.lengths - 1)), baskets.width
        )
        self._length_ratio = (other_lines / orders.clip(1) / max(self._share.sum(), 1)).clip(1)

    def grade(self, links: Matrix, positions: Positions) -> dict[Graph | SharedOrders, Matrix]:
        """Divides these products' links of shared orders by how much they rest on."""
        starts = run_starts(np.cumsum(self._work[positions]) // BATCH).tolist()
        batches = pairwise([*starts, len(positions)])
        repeated = sparse.stacked([self._count(self._orders[positions[a:b]]) for a, b in batches])
        repeated = sparse.without_self(repeated, positions)
        often = sparse.select(repeated, self._beyond_chance(repeated, positions))
        kept = sparse.strongest(repeated, KEPT) + sparse.strongest(often, KEPT)
        links = links.maximum(sparse.with_data(kept, np.full(kept.nnz, FAINT)))
        repeated, often = (
            csr_matrix(links.multiply(sparse.with_data(part, np.ones(part.nnz))))
            for part in (repeated, often)
        )
        return {
            Graph.SAME_ORDER: links - repeated,
            SharedOrders.AS_BY_CHANCE: repeated - often,
            SharedOrders.OFTEN: often,
        }

    def _beyond_chance(self, together: Matrix, positions: Positions) -> NDArray[np.bool_]:
        """Whether each pair shares clearly more orders than if they fell into orders at random."""
        own = sparse.per_entry(together, self._share[positions])
        # A long order is likelier to hold anything, best sellers above all.
        lines = sparse.per_entry(together, self._length_ratio[positions])
        chance = 1 - (1 - self._share[together.indices]) ** lines
        expected = self._order_count * own * chance
        spread = np.sqrt(expected * (1 - own) * (1 - chance))
        return np.asarray(together.data > expected + BEYOND_CHANCE * spread + 1e-6)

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
