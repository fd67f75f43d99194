"""The slow-moving part of a build, which only a full build fits."""

import numpy as np

from django_recs.engine.data import MIN_BROWSERS, Arrays, BuildOptions, Floats, sparse
from django_recs.engine.data.arrays import prefixed
from django_recs.engine.data.browsing import Browsing
from django_recs.engine.data.clock import recency
from django_recs.engine.data.packing import LINK, Graph
from django_recs.engine.data.purchases import CustomerItems
from django_recs.engine.data.sparse import Matrix
from django_recs.engine.embeddings import Factors
from django_recs.engine.embeddings.svd import TruncatedSVD
from django_recs.engine.strategies import STRATEGIES
from django_recs.engine.training import graphs

# Customers at a time, so that no dense array grows with them.
BLOCK = 131_072
# Imagined buyers of average taste, who keep a few real ones from defining an audience.
AUDIENCE_SHRINKAGE = 5
# Brings the feature to the size of the others.
AUDIENCE_SCALE = 10


def fit_model(
    products: CustomerItems,
    categories: CustomerItems,
    browsing: Browsing,
    category_browsing: Browsing,
    options: BuildOptions,
) -> Arrays:
    user_items = _user_items(products, browsing)
    factors = _embed(user_items, options)
    audiences = _audiences(user_items, factors, [products, categories])
    del user_items
    # Categories are few, so their rows live in the model.
    positions = np.arange(categories.width, dtype=np.int32)
    rows = sparse.packed_rows(
        {
            Graph.SAME_CUSTOMERS: graphs.same_customers(categories).rows(positions),
            Graph.SAME_VISIT: graphs.SameVisit(category_browsing.visits()).rows(positions),
        }
    )
    return {
        **prefixed("products", factors),
        **prefixed("categories", _embed(_user_items(categories, category_browsing), options)),
        "products.audience": audiences[0],
        "categories.audience": audiences[1],
        "categories.links": np.frombuffer(b"".join(rows), LINK),
        "categories.link_bounds": np.cumsum([0, *map(len, rows)]) // LINK.itemsize,
    }


def _user_items(pairs: CustomerItems, browsing: Browsing) -> Matrix:
    """Each person's interest in each item: most for a recent purchase, less for a cart or view."""
    weights = pairs.per_entry(pairs.trust) * np.sqrt(recency(pairs.last_age, 30))
    if not len(browsing.item):
        user_items = pairs.matrix(weights)
        return user_items if pairs.trust.all() else sparse.select(user_items, weights > 0)
    # Anyone may use the vector of a much viewed item, so it must not hold a sole buyer's taste.
    weights *= (pairs.linkable | (browsing.browsers == 0))[pairs.item]
    browsed = browsing.pairs()
    interest = browsed.matrix(browsed.quantity * np.sqrt(recency(browsed.last_age, 30)))
    # Someone who met one item alone links it to nothing, and so hides no other viewer of it.
    linking = browsed.per_entry(pairs.lengths + browsed.lengths > 1)
    interest = sparse.select(
        interest, np.bincount(browsed.item, linking)[browsed.item] >= MIN_BROWSERS
    )
    return pairs.matrix(weights).maximum(interest)


def _embed(user_items: Matrix, options: BuildOptions) -> Arrays:
    factors: Factors = {}
    # An empty row would shift the random draws, so that a mere visitor changed everyone's list.
    bounds = np.unique(user_items.indptr)
    user_items = sparse.matrix(user_items.data, user_items.indices, bounds, user_items.shape[1])
    # The blend reads the SVD, and every strategy falls back on the blend.
    embeddings = {"svd": TruncatedSVD(), **STRATEGIES[options.strategy].embeddings()}
    for name, embedding in embeddings.items():
        factors |= prefixed(name, embedding.fit(user_items, dimensions=options.dimensions))
    return factors


def _audiences(user_items: Matrix, factors: Arrays, tables: list[CustomerItems]) -> list[Floats]:
    """For each table: how the taste of each item's latest new buyers differs from the average."""
    directions = factors["svd.items"] * factors["svd.scale"][:, None] ** 2
    lately = [
        pairs.matrix(pairs.per_entry(pairs.trust) * recency(pairs.first_age, 14))
        for pairs in tables
    ]
    totals = [np.zeros((pairs.width, directions.shape[1]), np.float32) for pairs in tables]
    for start in range(0, user_items.shape[0], BLOCK):
        tastes = user_items[start : start + BLOCK] @ directions
        tastes /= np.sqrt(np.einsum("ij,ij->i", tastes, tastes))[:, None] + 1e-12
        for total, bought in zip(totals, lately, strict=True):
            total += bought[start : start + BLOCK].T @ tastes
    for total, bought in zip(totals, lately, strict=True):
        buyers = sparse.column_sums(bought)[:, None]
        total -= buyers * (total.sum(axis=0) / (buyers.sum() + 1e-9))
        total *= AUDIENCE_SCALE / (buyers + AUDIENCE_SHRINKAGE)
    return list(totals)
