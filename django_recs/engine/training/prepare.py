"""What a build computes before its rows."""

from dataclasses import dataclass

import numpy as np

from django_recs.engine.data import Arrays, BuildOptions, Dataset, LineKind
from django_recs.engine.data.arrays import prefixed
from django_recs.engine.data.browsing import Browsing
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.packing import MAX_PRODUCTS
from django_recs.engine.data.purchases import Baskets, CustomerItems, distinct_pairs
from django_recs.engine.data.words import title_words
from django_recs.engine.features.sales import SALES, Buyers
from django_recs.engine.strategies import STRATEGIES
from django_recs.engine.training.model import fit_model
from django_recs.engine.training.ride_alongs import find_ride_alongs
from django_recs.engine.training.text import word_vectors


@dataclass(frozen=True, kw_only=True, slots=True)
class Prepared:
    """The arrays of one build."""

    # Fitted by a full build; grows only with the catalogue.
    model: Arrays
    # Small, and new at every build.
    trends: Arrays
    # All that ``RowBuilder`` needs.
    inputs: Arrays


def prepare(dataset: Dataset, options: BuildOptions, model: Arrays | None = None) -> Prepared:
    """A full build or, given the last full build's model, a routine one that fits nothing."""
    product_count = len(dataset.texts)
    if product_count > MAX_PRODUCTS:
        raise ValueError(f"A catalogue may hold {MAX_PRODUCTS:,} products, not {product_count:,}.")
    lines = dataset.lines
    bought = (lines.kind == LineKind.PURCHASE) & (lines.quantity > 0)
    chosen = slice(None) if bought.all() else bought
    customer, product, time = lines.customer[chosen], lines.product[chosen], lines.time[chosen]
    clock = Clock.fit(time, dataset.now)
    age = clock.ages(time, dataset.now)
    shape = (len(dataset.identified), product_count)
    pairs = CustomerItems.collect(shape, customer, product, age, age, lines.quantity[chosen])
    baskets = Baskets.collect(product_count, lines.order[chosen], customer, product, age)
    del customer, product, time, age
    memberships = distinct_pairs(dataset.product_categories)
    category_pairs = pairs.by_category(memberships, dataset.category_count)
    browsing = Browsing.of_products(dataset, clock)
    category_browsing = browsing.by_category(memberships, dataset.category_count)
    words = word_vectors(dataset.texts)

    strategy = STRATEGIES[options.strategy]
    if model is None:
        model = fit_model(pairs, category_pairs, browsing, category_browsing, strategy)
    order_share = np.bincount(baskets.item, minlength=product_count) / max(len(baskets.age), 1)
    trends = {
        **clock.save(),
        **prefixed("products", _summarise(pairs, browsing)),
        **prefixed("categories", _summarise(category_pairs, category_browsing)),
        "products.order_share": order_share.astype(np.float16),
        "memberships": memberships,
        "title_words": title_words(dataset.texts),
        "ride_alongs": find_ride_alongs(baskets, dataset.texts),
    }
    inputs = {
        "strategy": np.array(options.strategy),
        "neighbours": np.array(options.neighbours),
        **prefixed("pairs", pairs.save()),
        **prefixed("baskets", baskets.save()),
        **prefixed("visits", browsing.visits().save()),
        **prefixed("words", {name: getattr(words, name) for name in ("data", "indices", "indptr")}),
        "words.width": np.array(words.shape[1]),
    }
    if strategy.exact_neighbours:
        inputs |= prefixed("category_pairs", category_pairs.save())
    return Prepared(model=model, trends=trends, inputs=inputs)


def _summarise(purchases: CustomerItems, browsing: Browsing) -> Arrays:
    """Per item: its buyers, its trending score and its sales features."""
    buyers = Buyers(purchases, browsing)
    columns = dict(zip(SALES.names, SALES.compute(buyers).astype(np.float16), strict=True))
    return {
        "buyers": purchases.buyers.astype(np.int32),
        "linkable": purchases.linkable,
        "browsed": browsing.browsers > 0,
        "trending": buyers.trending,
        "last_sale_age": buyers.last_sale_age,
        **prefixed("sales", columns),
    }
