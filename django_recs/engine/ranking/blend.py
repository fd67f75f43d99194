"""Scores candidates with a list's weights."""

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import scaled
from django_recs.engine.features.candidates import Discovery
from django_recs.engine.features.reorder import Reorder
from django_recs.engine.ranking.results import Picks
from django_recs.engine.ranking.scorer import Scorer, features_of


def blended(found: Discovery | Reorder, scorer: Scorer) -> Picks:
    """The scores are positive, and one for the best."""
    features = features_of(scorer.task).compute(found, scorer.weighed)
    # ``shares`` must not keep ``found`` alive: its links take far more memory than its items.
    items, logits = found.items, scorer.logits(features)

    def shares(item: int) -> dict[str, float] | None:
        slots = np.flatnonzero(items == item)
        return scorer.shares(features, slots[0]) if len(slots) else None

    scores = np.exp(np.maximum(logits - logits.max(initial=-np.inf), -40))
    return Picks(items, scores, shares)


def steered(items: Indices, scores: Floats, found: Discovery) -> tuple[Indices, Floats]:
    """Gives the anchors' companions as much say as another strategy's own scores have."""
    steering = found.steering()
    companions = found.items[steering > 0]
    merged = np.union1d(items, companions)
    totals = np.zeros(len(merged), np.float32)
    totals[merged.searchsorted(items)] = scaled(scores)
    totals[merged.searchsorted(companions)] += steering[steering > 0]
    return merged, totals
