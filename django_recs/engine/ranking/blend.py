"""Scores candidates with a list's weights, and says why each is there."""

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import best, run_starts, scaled
from django_recs.engine.data.packing import Graph
from django_recs.engine.features.candidates import Discovery
from django_recs.engine.features.discovery import DISCOVERY
from django_recs.engine.features.reorder import REORDER, Reorder
from django_recs.engine.ranking.results import (
    LIKE_YOU,
    TRENDING,
    Explanation,
    Picks,
    Reason,
)
from django_recs.engine.ranking.scorer import Scorer

# What the strongest link from the page's product or the cart adds to a logit.
STEERING = 3.0
# A product in this share of all orders is packaging or postage.
UBIQUITOUS = 0.8
# By ``Graph``: which kind of link makes the best reason.
PERSONAL_WORTH = np.array([1, 2, 1, 0.1, 1], np.float32)
COMPANION_WORTH = np.array([1, 1e6, 1, 1, 1], np.float32)
ALTERNATIVE_WORTH = np.array([1, 1, 1, 1e6, 1], np.float32)


def scores_of(logits: Floats) -> Floats:
    """Positive, and one for the best."""
    scores: Floats = np.exp(np.maximum(logits - logits.max(initial=-np.inf), -40))
    return scores


class DiscoveryPicks(Picks):
    """Items that are new to the caller, as the blend scores them."""

    def __init__(self, found: Discovery, scorer: Scorer) -> None:
        self.found, self._scorer, self._list = found, scorer, scorer.list_type
        self._features = DISCOVERY.compute(found)
        logits = scorer.logits(self._features)
        if not self._list.holds_categories:
            if self._list.is_personal and found.profile.anchor.any():
                logits += STEERING * found.steering()
            self._sink_packaging(logits)
        super().__init__(found.items, scores_of(logits))

    def _sink_packaging(self, logits: Floats) -> None:
        """A product that is in every order goes with everything, which helps no one."""
        found = self.found
        ubiquitous = found.catalogue.order_share[found.items] >= UBIQUITOUS
        if ubiquitous.any():
            linked = logits[found.links.any(axis=0) & ~ubiquitous]
            if len(linked):
                ceiling = linked[best(linked, 10)].min() - 0.01
                logits[ubiquitous] = np.minimum(logits[ubiquitous], ceiling)

    def reasons(self, slots: list[int]) -> list[Reason]:
        found = self.found
        if self._list.holds_categories:
            linked = (found.links[:, slots].sum(axis=0) > 0).tolist()
            return [LIKE_YOU if link else TRENDING for link in linked]
        evidence = found.evidence
        shown = np.zeros(found.caller.items.size, np.bool_)
        shown[self.items[slots]] = True
        links = shown.take(evidence.target).nonzero()[0]
        links = links[np.lexsort((-self._weigh(links), evidence.target[links]))]
        links = links[run_starts(evidence.target[links])]
        causes = zip(evidence.row[links].tolist(), evidence.graph[links].tolist(), strict=True)
        strongest = dict(zip(evidence.target[links].tolist(), causes, strict=True))
        return [self._reason(item, strongest.get(item)) for item in self.items[slots].tolist()]

    def _weigh(self, links: Indices) -> Floats:
        """How well each link would serve as a reason: its share of its graph's best evidence."""
        found, evidence = self.found, self.found.evidence
        weights = found.weights[0].copy()
        weights[:-1] += found.profile.anchor[found.caller.sources]
        peaks = found.links[: len(Graph)].max(axis=1, initial=1e-9)
        worth = PERSONAL_WORTH if self._list.is_personal else COMPANION_WORTH
        worth = (ALTERNATIVE_WORTH if self._list.finds_alternatives else worth) / peaks
        values: Floats = evidence.strength[links] * weights[evidence.row[links]]
        values *= worth[evidence.graph[links]]
        return values

    def _reason(self, item: int, cause: tuple[int, int] | None) -> Reason:
        found, profile = self.found, self.found.profile
        if cause is None:
            if not self._list.finds_alternatives:
                return TRENDING
            main = found.catalogue.memberships.main
            return Reason(
                "similar", int(profile.items[(main[profile.items] == main[item]).argmax()])
            )
        row, graph = cause
        if row == len(found.caller.sources):
            return LIKE_YOU
        entry = found.caller.sources[row]
        source = int(profile.items[entry])
        if not profile.anchor[entry]:
            return Reason(
                "because_you_bought" if profile.bought[entry] else "because_you_viewed", source
            )
        together = graph == Graph.SAME_ORDER and not self._list.finds_alternatives
        return Reason("bought_together" if together else "similar", source)

    def explain(self, slot: int) -> Explanation:
        found = self.found
        shares = self._scorer.shares(self._features, slot)
        if self._list.holds_categories:
            return Explanation(shares)
        links = found.evidence.links_to(self.items[slot])
        rows = found.evidence.row[links]
        totals = np.bincount(rows, found.evidence.strength[links], len(found.caller.sources) + 1)
        totals = (totals * found.weights[0])[:-1]
        sources = [
            (int(found.profile.items[found.caller.sources[row]]), float(totals[row] / totals.sum()))
            for row in np.argsort(-totals, kind="stable")
            if totals[row]
        ]
        return Explanation(shares, sources)


class ReorderPicks(Picks):
    """The caller's own products, as the blend scores them."""

    def __init__(self, found: Reorder, scorer: Scorer) -> None:
        self._features, self._scorer = REORDER.compute(found), scorer
        super().__init__(found.items, scores_of(scorer.logits(self._features)))

    def reasons(self, slots: list[int]) -> list[Reason]:
        return [Reason("buy_again")] * len(slots)

    def explain(self, slot: int) -> Explanation:
        shares = self._scorer.shares(self._features, slot)
        return Explanation(shares, [(int(self.items[slot]), 1.0)])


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
