"""The strategies that rank by one idea alone."""

import numpy as np

from django_recs.engine import embeddings
from django_recs.engine.data.arrays import scaled, section
from django_recs.engine.data.packing import Sums
from django_recs.engine.features.profile import Profile
from django_recs.engine.ranking.blend import DiscoveryPicks
from django_recs.engine.ranking.results import LIKE_YOU, AllowedItems, Picks, Reason


def by_neighbours(sums: Sums, scope: AllowedItems) -> Picks:
    known = sums.positions < scope.items.size
    items, totals = sums.positions[known].astype(np.intp), sums.totals[known]
    shown = scope.allows(items) & scope.items.eligible[items]
    return Picks(items[shown], totals[shown], "similar customers")


def by_embedding(name: str, profile: Profile, scope: AllowedItems) -> Picks | None:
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


class SteeredPicks(Picks):
    """Gives the anchors' companions as much say as the strategy has."""

    def __init__(self, own: Picks, blend: DiscoveryPicks) -> None:
        steering = blend.found.steering()
        companions = blend.items[steering > 0]
        items = np.union1d(own.items, companions)
        scores = np.zeros(len(items), np.float32)
        scores[items.searchsorted(own.items)] = scaled(own.scores)
        scores[items.searchsorted(companions)] += steering[steering > 0]
        super().__init__(items, scores, own.family)
        self._blend = blend
        slots = zip(
            items.searchsorted(companions).tolist(), steering.nonzero()[0].tolist(), strict=True
        )
        self._blend_slots: dict[int, int] = dict(slots)

    def reasons(self, slots: list[int]) -> list[Reason]:
        linked = [slot for slot in slots if slot in self._blend_slots]
        found = self._blend.reasons([self._blend_slots[slot] for slot in linked])
        reasons = dict(zip(linked, found, strict=True))
        return [reasons.get(slot, LIKE_YOU) for slot in slots]
