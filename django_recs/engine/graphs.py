"""Links between items. Each graph is a walk: item → its customers, orders or words → item."""

from dataclasses import dataclass

import numpy as np

from django_recs.engine import sparse
from django_recs.engine.clock import recency
from django_recs.engine.data import Floats, Positions
from django_recs.engine.packing import Indices
from django_recs.engine.purchases import Baskets, Pairs
from django_recs.engine.sparse import Matrix

# These two bound the work for a best seller, and for a customer who bought a great deal.
MAX_STEPS_OUT = 500
MAX_STEPS_BACK = 200
FOLLOWING_ORDERS = 3


@dataclass(frozen=True, slots=True)
class Walk:
    out: Matrix
    back: Matrix
    links: int
    # Added to an item's total weight: a link that rests on one purchase stays weak.
    doubt: float

    def rows(self, positions: Positions) -> Matrix:
        out = sparse.strongest(self.out[positions], MAX_STEPS_OUT)
        out = sparse.scale_rows(out, 1 / (sparse.row_sums(out) + self.doubt))
        return sparse.without_self(sparse.top_product(out, self.back, self.links + 1), positions)


def same_customers(pairs: Pairs) -> Walk:
    bought = pairs.matrix(pairs.per_entry(pairs.trust) * recency(pairs.last_age, 30))
    out = sparse.scale_rows(bought, 1 / np.sqrt(pairs.lengths + 1))
    back = sparse.scale_columns(bought, (sparse.column_sums(bought) + 1) ** -0.5)
    return Walk(sparse.transposed(out), sparse.strongest(back, MAX_STEPS_BACK), 100, 0.5)


def same_order(baskets: Baskets, trust: Floats) -> Walk:
    """The share of an item's orders that hold the other, with recent and small orders ahead."""
    contents = baskets.matrix(np.ones(len(baskets.item), np.float32))
    weights = trust[baskets.customer] * recency(baskets.age, 30) / np.sqrt(baskets.lengths + 1)
    return Walk(sparse.transposed(sparse.scale_rows(contents, weights)), contents, 100, 0.5)


def bought_next(baskets: Baskets, trust: Floats) -> Walk:
    """What the buyers of an item ordered soon afterwards."""
    contents = baskets.matrix(np.ones(len(baskets.item), np.float32))
    count = len(baskets.age)
    weights = trust[baskets.customer] * recency(baskets.age, 30) / np.sqrt(baskets.lengths + 1)
    # Each order points to the customer's next few.
    later: Indices = np.add.outer(np.arange(count), np.arange(1, FOLLOWING_ORDERS + 1))
    own = (later < count) & (baskets.customer.take(later, mode="clip") == baskets.customer[:, None])
    steps, later = own.sum(axis=1), later[own]
    waits = baskets.age.repeat(steps) - baskets.age[later]
    bounds = np.concatenate([[0], np.cumsum(steps)])
    following = sparse.matrix(recency(waits, 30) * weights[later], later, bounds, count)
    sold = sparse.column_sums(
        sparse.scale_rows(contents, trust[baskets.customer] * recency(baskets.age, 30))
    )
    back = sparse.scale_columns(contents, (sold + 1) ** -0.5)
    return Walk(sparse.transposed(contents) @ following, back, 80, 0.5)


@dataclass(frozen=True, slots=True)
class Wording:
    """The cosine of word vectors. A very common word links only the products it says most of."""

    vectors: Matrix
    postings: Matrix

    def rows(self, positions: Positions) -> Matrix:
        found = sparse.top_product(self.vectors[positions], self.postings, 31)
        return sparse.without_self(found, positions)


def similar_text(vectors: Matrix) -> Wording:
    return Wording(vectors, sparse.strongest(sparse.transposed(vectors), MAX_STEPS_OUT))
