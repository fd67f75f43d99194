"""The strategies that rank by one idea alone."""

import numpy as np

from django_recs.engine import embeddings
from django_recs.engine.arrays import scaled, section
from django_recs.engine.discovery import Discovery
from django_recs.engine.packing import Sums
from django_recs.engine.profile import Profile
from django_recs.engine.results import Picks, Scope


def by_neighbours(sums: Sums, scope: Scope) -> Picks:
    known = sums.positions < scope.items.size
    items, totals = sums.positions[known].astype(np.intp), sums.totals[known]
    shown = scope.allows(items) & scope.items.eligible[items]
    return Picks(items[shown], totals[shown], "similar customers")


def by_embedding(name: str, profile: Profile, scope: Scope) -> Picks | None:
    """None when the model knows nothing of this caller's items."""
    factors = section(name, scope.items.model)
    known = profile.items < len(factors.get("items", ()))
    if not known.any():
        return None
    own = profile.items[known].astype(np.int32)
    scores = factors["items"] @ embeddings.get(name).embed(factors, own, profile.lasting[known])
    # Below this, a score is rounding noise.
    items = (scores > np.abs(scores).max() * 1e-5).nonzero()[0]
    items = items[scope.allows(items) & scope.items.eligible[items]]
    return Picks(items, scores[items], "embeddings") if len(items) else None


def steered(picks: Picks, found: Discovery) -> Picks:
    """Gives the anchors' companions as much say as the strategy has."""
    steering = found.steering()
    companions = found.items[steering > 0]
    items = np.union1d(picks.items, companions)
    scores = np.zeros(len(items), np.float32)
    scores[items.searchsorted(picks.items)] = scaled(picks.scores)
    scores[items.searchsorted(companions)] += steering[steering > 0]
    return Picks(items, scores, picks.family)
