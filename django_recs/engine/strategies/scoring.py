"""The arithmetic of the strategies that rank by one idea alone."""

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import matmul, section
from django_recs.engine.data.packing import CustomerData
from django_recs.engine.embeddings import Embedding
from django_recs.engine.features.caller import Caller


def by_neighbours(caller: Caller, customer_row: bytes) -> tuple[Indices, Floats] | None:
    """None for a customer whom no build has seen."""
    if not (customer_row and caller.profile.bought.any()):
        return None
    data = CustomerData.unpack(customer_row)
    sums = data.categories if caller.list_type.holds_categories else data.products
    known = sums.positions < caller.items.size
    items, totals = sums.positions[known].astype(np.intp), sums.totals[known]
    shown = caller.allowed.allows(items) & caller.items.eligible[items]
    return items[shown], totals[shown]


def by_embedding(caller: Caller, name: str, embedding: Embedding) -> tuple[Indices, Floats] | None:
    """None when the model knows nothing of this caller's items."""
    factors, profile = section(name, caller.items.model), caller.profile
    known = caller.items.embeddable(profile.items, profile.bought)
    if not known.any():
        return None
    own = profile.items[known].astype(np.int32)
    scores = matmul(factors["items"], embedding.embed(factors, own, profile.weights[known]))
    # Below this, a score is rounding noise.
    items = (scores > np.abs(scores).max() * 1e-5).nonzero()[0]
    items = items[caller.allowed.allows(items) & caller.items.known_to_many[items]]
    return (items, scores[items]) if len(items) else None
