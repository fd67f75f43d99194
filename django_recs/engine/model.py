"""The slow-moving part of a build, which only a full build fits."""

import numpy as np

from django_recs.engine import embeddings, graphs, sparse
from django_recs.engine.arrays import prefixed
from django_recs.engine.clock import recency
from django_recs.engine.data import Arrays, Floats
from django_recs.engine.embeddings import Factors
from django_recs.engine.packing import Graph, pack_links
from django_recs.engine.purchases import Pairs
from django_recs.engine.sparse import Matrix

DIMENSIONS = 64
# Imagined buyers of average taste, who keep a few real ones from defining an audience.
AUDIENCE_DOUBT = 5


def fit_model(products: Pairs, categories: Pairs, strategy: str) -> Arrays:
    user_items = _user_items(products)
    factors = _embed(user_items, strategy)
    tastes = user_items @ (factors["svd.items"] * factors["svd.scale"][:, None] ** 2)
    tastes /= np.sqrt(np.einsum("ij,ij->i", tastes, tastes))[:, None] + 1e-12
    # Categories are few, so their rows live in the model.
    rows = graphs.same_customers(categories).rows(np.arange(categories.width, dtype=np.int32))
    return {
        **prefixed("products", factors),
        **prefixed("categories", _embed(_user_items(categories), strategy)),
        "products.audience": _audience(products, tastes),
        "categories.audience": _audience(categories, tastes),
        "categories.links": pack_links(rows.indices, rows.data, Graph.SAME_CUSTOMERS),
        "categories.link_bounds": rows.indptr,
    }


def _user_items(pairs: Pairs) -> Matrix:
    weights = pairs.per_entry(pairs.trust) * np.sqrt(recency(pairs.last_age, 30))
    return sparse.select(pairs.matrix(weights), weights > 0)


def _embed(user_items: Matrix, strategy: str) -> Arrays:
    factors: Factors = {}
    for name in sorted({"svd", strategy} & set(embeddings.NAMES)):
        factors |= prefixed(name, embeddings.get(name).fit(user_items, dimensions=DIMENSIONS))
    return factors


def _audience(pairs: Pairs, tastes: Floats) -> Floats:
    """How the taste of each item's latest new buyers differs from that of all buyers."""
    lately = pairs.matrix(pairs.per_entry(pairs.trust) * recency(pairs.first_age, 14))
    totals, buyers = lately.T @ tastes, sparse.column_sums(lately)[:, None]
    average = totals.sum(axis=0) / (buyers.sum() + 1e-9)
    return np.asarray((totals - buyers * average) / (buyers + AUDIENCE_DOUBT), np.float32)
