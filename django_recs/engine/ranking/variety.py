"""Spreads a list over different kinds of product."""

import numpy as np

from django_recs.engine.data import Indices
from django_recs.engine.data.words import likeness
from django_recs.engine.features.catalogue import BuiltCatalogue

# How many of a list's best products take part.
POOL = 200
# A product's place is multiplied by this for each product of its very kind that stands above it.
PENALTY = 6
# How alike a shared category makes two products, where the same title makes them one.
CATEGORY_LIKENESS = 0.5


def spread(items: Indices, catalogue: BuiltCatalogue, count: int, leading: int) -> Indices:
    """The first ``count`` of the ranked items, reordered. The ``leading`` ones stay in front.

    Each place goes to the best product left, after a penalty for being like those already placed.
    """
    pool = items[:POOL]
    words, memberships = catalogue.title_words[pool], catalogue.memberships
    category = memberships.main[pool]
    cost = np.log(np.arange(1, len(pool) + 1)) / np.log(PENALTY)
    cost[leading:] += 1e6
    placed = []
    for _ in range(min(count, len(pool))):
        placed.append(chosen := cost.argmin())
        cost[chosen] = np.inf
        cost += likeness(words[chosen], words)
        if category[chosen] != memberships.none:
            cost += CATEGORY_LIKENESS * (category == category[chosen])
    return np.concatenate([pool[np.array(placed, np.intp)], items[POOL:count]])
