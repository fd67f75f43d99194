"""What a build computes before its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from django_recs.engine import embeddings, graphs, sales, sparse
from django_recs.engine.arrays import prefixed
from django_recs.engine.clock import Clock, recency
from django_recs.engine.data import Arrays, Dataset, Kind, Options
from django_recs.engine.packing import MAX_PRODUCTS, Graph, pack_links
from django_recs.engine.purchases import Baskets, Pairs, distinct_pairs
from django_recs.engine.text import word_vectors

DIMENSIONS = 64


@dataclass(frozen=True, kw_only=True, slots=True)
class Prepared:
    # Fitted by a full build; grows only with the catalogue.
    model: Arrays
    # Small, and new at every build.
    trends: Arrays
    # All that ``RowBuilder`` needs.
    inputs: Arrays


def learn(dataset: Dataset, options: Options, progress: Callable[[str], None]) -> Arrays:
    """The weights of every list that learns."""
    # Learning replays builds, so it imports this module.
    from django_recs.engine import learning

    return learning.learn(dataset, options, progress)


def prepare(dataset: Dataset, options: Options, model: Arrays | None = None) -> Prepared:
    """A full build or, given the last full build's model, a routine one that fits nothing."""
    product_count = len(dataset.texts)
    if product_count > MAX_PRODUCTS:
        raise ValueError(f"A catalogue may hold {MAX_PRODUCTS:,} products, not {product_count:,}.")
    lines = dataset.lines
    bought = (lines.kind == Kind.PURCHASE) & (lines.quantity > 0)
    chosen = slice(None) if bought.all() else bought
    customer, product, time = lines.customer[chosen], lines.product[chosen], lines.time[chosen]
    clock = Clock.fit(time, dataset.now)
    age = clock.ages(time, dataset.now)
    shape = (len(dataset.identified), product_count)
    pairs = Pairs.collect(shape, customer, product, age, age, lines.quantity[chosen])
    baskets = Baskets.collect(product_count, lines.order[chosen], customer, product, age)
    memberships = distinct_pairs(dataset.product_categories)
    category_pairs = pairs.by_category(memberships, dataset.category_count)
    words = word_vectors(dataset.texts)

    if model is None:
        model = {
            **prefixed("products", _embed(pairs, options)),
            **prefixed("categories", _embed(category_pairs, options)),
            **prefixed("categories", _link_categories(category_pairs)),
        }
    order_share = np.bincount(baskets.item, minlength=product_count) / max(len(baskets.age), 1)
    trends = {
        **clock.save(),
        **prefixed("products", sales.summarise(pairs)),
        **prefixed("categories", sales.summarise(category_pairs)),
        "products.order_share": order_share.astype(np.float16),
        "memberships": memberships,
    }
    inputs = {
        "strategy": np.array(options.strategy),
        "neighbours": np.array(options.neighbours),
        **prefixed("pairs", pairs.save()),
        **prefixed("baskets", baskets.save()),
        **prefixed("words", {name: getattr(words, name) for name in ("data", "indices", "indptr")}),
        "words.width": np.array(words.shape[1]),
    }
    if options.strategy == "neighbours":
        inputs |= prefixed("category_pairs", category_pairs.save())
    return Prepared(model=model, trends=trends, inputs=inputs)


def _embed(pairs: Pairs, options: Options) -> Arrays:
    trust = pairs.per_entry(pairs.trust)
    user_items = pairs.matrix(trust * np.sqrt(recency(pairs.last_age, 30)))
    user_items = sparse.select(user_items, user_items.data > 0)
    model = {}
    for name in {"svd", options.strategy} & set(embeddings.NAMES):
        factors = embeddings.get(name).fit(user_items, dimensions=DIMENSIONS)
        model |= prefixed(name, factors)
    # Where each item's latest buyers lie, in the space of tastes.
    tastes = user_items @ (model["svd.items"] * model["svd.scale"][:, None] ** 2)
    tastes /= np.linalg.norm(tastes, axis=1, keepdims=True) + 1e-12
    lately = pairs.matrix(trust * recency(pairs.last_age, 7) ** 2)
    model["audience"] = (lately.T @ tastes) / (sparse.column_sums(lately)[:, None] + 1)
    return model


def _link_categories(pairs: Pairs) -> Arrays:
    """Categories are few, so their rows live in the model."""
    rows = graphs.same_customers(pairs).rows(np.arange(pairs.width, dtype=np.int32))
    links = pack_links(rows.indices, rows.data, Graph.SAME_CUSTOMERS)
    return {"links": links, "link_bounds": rows.indptr}
