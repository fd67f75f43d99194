"""The features of an item that is new to the caller. Every list but ``buy_again`` scores these.

A "fresh" feature weighs the caller's last few days; its twin weighs their lasting taste.
"""

import math
from typing import Any

import numpy as np

from django_recs.engine.data import Floats
from django_recs.engine.data.arrays import scaled
from django_recs.engine.data.packing import Graph
from django_recs.engine.features.candidates import Discovery
from django_recs.engine.features.declaring import Feature, FeatureSet, certainty
from django_recs.engine.features.sales import SALES
from django_recs.engine.features.taste import Taste
from django_recs.lists import ALSO_BOUGHT, CATEGORIES, CUSTOMERS_LIKE_YOU, SIMILAR_PRODUCTS

DISCOVERY: FeatureSet[Discovery] = FeatureSet()

# The strength of a link, and the share of a caller's interest, at which each starts to count.
LINK_FLOOR = 1e-3
CATEGORY_FLOOR = 0.02
DAYS_ON_SALE = SALES.names.index("days_on_sale")
# The sales features that are also averaged over the caller's own products.
OWN_SALES = ("buyers", "buyers_4", "buyers_64", "repeat_rate", "days_on_sale")
OWN_SALES_COLUMNS = [SALES.names.index(name) for name in OWN_SALES]


@DISCOVERY.declare(
    Feature(
        "same_customers",
        "bought by the same customers",
        {CUSTOMERS_LIKE_YOU: 0.25, CATEGORIES: 0.5, ALSO_BOUGHT: 0.25},
    ),
    Feature("same_order", "bought together", {ALSO_BOUGHT: 1.0}),
    Feature("bought_next", "bought next"),
    Feature("similar_text", "similar text"),
    Feature("neighbours_bought", "similar customers", {CUSTOMERS_LIKE_YOU: 0.25}),
    Feature("fresh_same_customers", "bought by the same customers"),
    Feature("fresh_same_order", "bought together", {CUSTOMERS_LIKE_YOU: 0.25}),
    Feature("fresh_bought_next", "bought next", {CUSTOMERS_LIKE_YOU: 0.25}),
    Feature("fresh_similar_text", "similar text"),
)
def links(found: Discovery) -> Floats:
    return np.log1p(found.links * (1 / LINK_FLOOR))


@DISCOVERY.declare(
    Feature("relative_same_customers", "bought by the same customers", {SIMILAR_PRODUCTS: 1.0}),
    Feature("relative_same_order", "bought together"),
    Feature("relative_bought_next", "bought next"),
    Feature("relative_similar_text", "similar text", {SIMILAR_PRODUCTS: 4.0}),
    Feature("relative_neighbours_bought", "similar customers"),
    Feature("relative_fresh_same_customers", "bought by the same customers"),
    Feature("relative_fresh_same_order", "bought together"),
    Feature("relative_fresh_bought_next", "bought next"),
    Feature("relative_fresh_similar_text", "similar text"),
)
def relative_links(found: Discovery) -> Floats:
    """Each link as a share of the strongest of its kind."""
    return scaled(found.links)


@DISCOVERY.declare(
    Feature("companion", "bought together", {CUSTOMERS_LIKE_YOU: 1.0, ALSO_BOUGHT: 1.0})
)
def companion(found: Discovery) -> Floats:
    """Large if the item is in far more of the sources' orders than of all orders."""
    if found.caller.list_type.holds_categories:
        return np.zeros(1, np.float32)
    return certainty(found.links[Graph.SAME_ORDER] - found.catalogue.order_share[found.items], 0.25)


@DISCOVERY.declare(
    Feature("embedding", "embeddings"),
    Feature("fresh_embedding", "embeddings"),
    Feature(
        "embedding_cosine",
        "embeddings",
        {CUSTOMERS_LIKE_YOU: 0.5, CATEGORIES: 0.5, SIMILAR_PRODUCTS: 0.5},
    ),
    Feature("fresh_embedding_cosine", "embeddings"),
    Feature("audience", "embeddings"),
    Feature("fresh_audience", "embeddings"),
)
def closeness(found: Discovery) -> Floats:
    """How near the caller's taste lies to the item, and to the taste of its latest buyers."""
    items, list_type = found.caller.items, found.caller.list_type
    taste = Taste(found.profile, items) if list_type.holds_categories else found.taste
    affinity = items.project("svd.items", found.items, taste.vectors)
    audience = items.project("audience", found.items, found.taste.vectors)
    values = np.concatenate(
        [scaled(affinity), affinity * items.inverse_length[found.items], audience]
    )
    # Alternatives may have one buyer, whose other purchases the embedding would reveal.
    return values * items.eligible[found.items] if list_type.finds_alternatives else values


@DISCOVERY.declare(
    Feature("category", "category", {SIMILAR_PRODUCTS: 0.5}), Feature("fresh_category", "category")
)
def category_interest(found: Discovery) -> Floats:
    """The share of the caller's products that are in the item's category."""
    if found.caller.list_type.holds_categories:
        return np.zeros(1, np.float32)
    memberships, taste = found.catalogue.memberships, found.taste
    own = memberships.main[taste.items]
    interest = np.array([np.bincount(own, row, memberships.none + 1) for row in taste.weights])
    interest[:, memberships.none] = 0
    shares = interest.take(memberships.main[found.items], axis=1)
    return np.log1p(shares / CATEGORY_FLOOR, dtype=np.float32)


@DISCOVERY.declare(Feature("passed_over", "novelty"), Feature("share_passed_over", "novelty"))
def passed_over(found: Discovery) -> list[Any]:
    """Whoever bought much else while an item was on sale is unlikely to want it."""
    others = found.profile.log_ages.searchsorted(found.sales[DAYS_ON_SALE])
    return [np.log1p(others), others / len(found.profile.items)]


@DISCOVERY.declare(*SALES.features)
def sales(found: Discovery) -> Floats:
    return found.sales


@DISCOVERY.declare(Feature("history_length", None), Feature("idle_days", None))
def activity(found: Discovery) -> list[list[float]]:
    return [[math.log(len(found.profile.items))], [math.log1p(found.profile.idle_days)]]


@DISCOVERY.declare(*(Feature(f"own_{name}", None) for name in OWN_SALES))
def own_sales(found: Discovery) -> Floats:
    """Whether the caller buys best sellers or rarities, novelties or staples."""
    taste = found.taste
    means: Floats = taste.weights[0] @ found.catalogue.products.sales.take(taste.items, axis=0)
    return means[OWN_SALES_COLUMNS, None]
