"""Customers who are like each other, and what they bought."""

import numpy as np
from scipy.sparse import csr_matrix

from django_recs.engine import sparse
from django_recs.engine.clock import recency
from django_recs.engine.data import Positions
from django_recs.engine.packing import Graph
from django_recs.engine.purchases import Pairs
from django_recs.engine.sparse import Matrix

# Comparing all of a best seller's buyers takes time in the square of their number.
MAX_BUYERS = 200
PEERS = 50
PEER_PURCHASES = 60
LINKS = 85


class Cosines:
    """The plain cosine of quantity vectors."""

    def __init__(self, pairs: Pairs, *, exact: bool) -> None:
        self.quantities = pairs.matrix(pairs.quantity)
        self.vectors = sparse.unit_rows(self.quantities)
        self.buyers = sparse.transposed(self.vectors)
        if not exact:
            self.buyers = sparse.strongest(self.buyers, MAX_BUYERS)

    def nearest(self, positions: Positions, count: int) -> Matrix:
        """Each row holds a customer's neighbours, nearest first."""
        found = sparse.top_product(self.vectors[positions], self.buyers, count + 1)
        # Positive floats sort as their bits do. The stable sort leaves ties in position order.
        found.sort_indices()
        rows = sparse.per_entry(found, np.arange(len(positions), dtype=np.int64))
        order = np.argsort((rows << 32) - found.data.view(np.int32), kind="stable")
        found = sparse.matrix(found.data[order], found.indices[order], found.indptr, found.shape[1])
        found = _leading(sparse.without_self(found, positions), count)
        return sparse.with_data(found, np.minimum(found.data, 1))

    def sums(self, nearest: Matrix, count: int) -> Matrix:
        """The added quantities of the first ``count`` neighbours in each row."""
        chosen = _leading(nearest, count)
        return sparse.with_data(chosen, np.ones(chosen.nnz)) @ self.quantities


def _leading(rows: Matrix, count: int) -> Matrix:
    return sparse.select(
        rows, np.arange(rows.nnz) - sparse.per_entry(rows, rows.indptr[:-1]) < count
    )


class Peers:
    """The blend's neighbours: alike in rare and recent purchases, whatever the quantities."""

    def __init__(self, pairs: Pairs) -> None:
        rarity = (sparse.column_sums(pairs.matrix(pairs.per_entry(pairs.trust))) + 1) ** -0.25
        tastes = sparse.scale_columns(pairs.matrix(np.sqrt(recency(pairs.last_age, 14))), rarity)
        self.tastes = sparse.scale_columns(pairs.matrix(recency(pairs.last_age, 14)), rarity)
        index = sparse.scale_rows(tastes, pairs.trust / np.sqrt(pairs.lengths + 5))
        self.buyers = sparse.strongest(sparse.transposed(index), MAX_BUYERS)
        self.bought = {
            graph: sparse.strongest(pairs.matrix(recency(pairs.last_age, days)), PEER_PURCHASES)
            for graph, days in (
                (Graph.NEIGHBOURS_BOUGHT, 90),
                (Graph.NEIGHBOURS_BOUGHT_LATELY, 4),
            )
        }

    def links(self, positions: Positions) -> dict[Graph, Matrix]:
        peers = sparse.top_product(self.tastes[positions], self.buyers, PEERS + 1)
        peers = sparse.without_self(peers, positions)
        peers = sparse.scale_rows(peers, 1 / np.maximum(sparse.row_sums(peers), 1e-30))
        # A heavy vote against the customer's own purchases keeps them from taking up links.
        count = len(positions)
        veto = csr_matrix(
            (np.full(count, -1e6, np.float32), positions, np.arange(count + 1)), peers.shape
        )
        votes = peers + veto
        return {
            graph: sparse.top_product(votes, bought, LINKS) for graph, bought in self.bought.items()
        }
