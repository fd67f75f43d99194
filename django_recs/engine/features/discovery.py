"""The features of an item that is new to the caller. Every list but ``buy_again`` scores these.

A "fresh" feature weighs the caller's last few days; its twin weighs their lasting taste.
"""

import math

import numpy as np

from django_recs.engine.data.arrays import scaled
from django_recs.engine.data.packing import Graph
from django_recs.engine.features import families
from django_recs.engine.features.candidates import Discovery
from django_recs.engine.features.declaring import Feature, FeatureSet, Rows, certainty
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
        families.SAME_CUSTOMERS,
        {CUSTOMERS_LIKE_YOU: 0.25, CATEGORIES: 0.5, ALSO_BOUGHT: 0.25},
    ),
    Feature("same_order", families.SAME_ORDER, {ALSO_BOUGHT: 1.0}),
    Feature("bought_next", families.BOUGHT_NEXT),
    Feature("similar_text", families.TEXT),
    Feature("neighbours_bought", families.PEERS, {CUSTOMERS_LIKE_YOU: 0.25}),
    Feature("fresh_same_customers", families.SAME_CUSTOMERS),
    Feature("fresh_same_order", families.SAME_ORDER, {CUSTOMERS_LIKE_YOU: 0.25}),
    Feature("fresh_bought_next", families.BOUGHT_NEXT, {CUSTOMERS_LIKE_YOU: 0.25}),
    Feature("fresh_similar_text", families.TEXT),
)
def links(found: Discovery) -> Rows:
    return np.log1p(found.links * (1 / LINK_FLOOR))


@DISCOVERY.declare(
    Feature("relative_same_customers", families.SAME_CUSTOMERS, {SIMILAR_PRODUCTS: 1.0}),
    Feature("relative_same_order", families.SAME_ORDER),
    Feature("relative_bought_next", families.BOUGHT_NEXT),
    Feature("relative_similar_text", families.TEXT, {SIMILAR_PRODUCTS: 4.0}),
    Feature("relative_neighbours_bought", families.PEERS),
    Feature("relative_fresh_same_customers", families.SAME_CUSTOMERS),
    Feature("relative_fresh_same_order", families.SAME_ORDER),
    Feature("relative_fresh_bought_next", families.BOUGHT_NEXT),
    Feature("relative_fresh_similar_text", families.TEXT),
)
def relative_links(found: Discovery) -> Rows:
    """Each link as a share of the strongest of its kind."""
    return scaled(found.links)


@DISCOVERY.declare(
    Feature("companion", families.SAME_ORDER, {CUSTOMERS_LIKE_YOU: 1.0, ALSO_BOUGHT: 1.0})
)
def companion(found: Discovery) -> Rows:
    """Large if the item is in far more of the sources' orders than of all orders."""
    if found.caller.list_type.holds_categories:
        return 0
    return certainty(found.links[Graph.SAME_ORDER] - found.catalogue.order_share[found.items], 0.25)


@DISCOVERY.declare(
    Feature("embedding", families.TASTE),
    Feature("fresh_embedding", families.TASTE),
    Feature(
        "embedding_cosine",
        families.TASTE,
        {CUSTOMERS_LIKE_YOU: 0.5, CATEGORIES: 0.5, SIMILAR_PRODUCTS: 0.5},
    ),
    Feature("fresh_embedding_cosine", families.TASTE),
    Feature("audience", families.TASTE),
    Feature("fresh_audience", families.TASTE),
)
def closeness(found: Discovery) -> Rows:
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
    Feature("category", families.CATEGORY, {SIMILAR_PRODUCTS: 0.5}),
    Feature("fresh_category", families.CATEGORY),
)
def category_interest(found: Discovery) -> Rows:
    """The share of the caller's products that are in the item's category."""
    if found.caller.list_type.holds_categories:
        return 0
    memberships, taste = found.catalogue.memberships, found.taste
    own = memberships.main[taste.items]
    interest = np.array([np.bincount(own, row, memberships.none + 1) for row in taste.weights])
    interest[:, memberships.none] = 0
    shares = interest.take(memberships.main[found.items], axis=1)
    return np.log1p(shares / CATEGORY_FLOOR, dtype=np.float32)


@DISCOVERY.declare(
    Feature("passed_over", families.NOVELTY), Feature("share_passed_over", families.NOVELTY)
)
def passed_over(found: Discovery) -> Rows:
    """Whoever bought much else while an item was on sale is unlikely to want it."""
    others = found.profile.log_ages.searchsorted(found.sales[DAYS_ON_SALE])
    return [np.log1p(others), others / len(found.profile.items)]


@DISCOVERY.declare(*SALES.features)
def sales(found: Discovery) -> Rows:
    return found.sales


@DISCOVERY.declare(Feature("history_length", None), Feature("idle_days", None))
def activity(found: Discovery) -> Rows:
    return [[math.log(len(found.profile.items))], [math.log1p(found.profile.idle_days)]]


@DISCOVERY.declare(*(Feature(f"own_{name}", None) for name in OWN_SALES))
def own_sales(found: Discovery) -> Rows:
    """Whether the caller buys best sellers or rarities, novelties or staples."""
    taste = found.taste
    means = taste.weights[0] @ found.catalogue.products.sales.take(taste.items, axis=0)
    return means[OWN_SALES_COLUMNS, None]
