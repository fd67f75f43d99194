"""Customers who are like each other, and what they bought."""

import numpy as np

from django_recs.engine.data import Positions, sparse
from django_recs.engine.data.clock import recency
from django_recs.engine.data.purchases import CustomerItems
from django_recs.engine.data.sparse import Matrix

# Comparing all of a best seller's buyers takes time in the square of their number. Only some
# are compared: as many as this total of comparisons allows, and never fewer than the minimum.
COMPARISONS = 40_000_000
MIN_COMPARED_BUYERS = 40
PEER_BUYERS = 150
PEERS = 50
PEER_PURCHASES = 60
LINKS = 150


class Cosines:
    """The plain cosine of quantity vectors."""

    def __init__(self, pairs: CustomerItems, *, exact: bool) -> None:
        self.quantities = pairs.matrix(pairs.quantity)
        self.vectors = sparse.unit_rows(self.quantities)
        self.buyers = sparse.transposed(self.vectors)
        if not exact:
            compared = max(MIN_COMPARED_BUYERS, COMPARISONS // (self.vectors.nnz + 1))
            self.buyers = sparse.strongest(self.buyers, compared)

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

    def __init__(self, pairs: CustomerItems) -> None:
        self.rarity = (sparse.column_sums(pairs.matrix(pairs.per_entry(pairs.trust))) + 1) ** -0.25
        self.recent = pairs.matrix(recency(pairs.last_age, 30))
        index = sparse.scale_columns(pairs.matrix(np.sqrt(self.recent.data)), self.rarity)
        index = sparse.transposed(
            sparse.scale_rows(index, pairs.trust / np.sqrt(pairs.lengths + 5))
        )
        self.buyers = sparse.strongest(index, PEER_BUYERS)
        del index
        bought = sparse.scale_rows(self.recent, (pairs.lengths + 1) ** -0.25)
        self.bought = sparse.strongest(bought, PEER_PURCHASES)

    def links(self, positions: Positions) -> Matrix:
        tastes = sparse.scale_columns(self.recent[positions], self.rarity)
        peers = sparse.without_self(sparse.top_product(tastes, self.buyers, PEERS + 1), positions)
        votes = sparse.unit_rows(peers)
        votes.data **= 2
        # A heavy vote against the customer's own purchases keeps them from taking up links.
        count = len(positions)
        veto = sparse.matrix(np.full(count, -1e6), positions, np.arange(count + 1), peers.shape[1])
        return sparse.top_product(votes + veto, self.bought, LINKS)
