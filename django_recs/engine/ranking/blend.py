"""Scores the candidates of a ``Discovery``, and says why each is there."""

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import best, run_starts
from django_recs.engine.data.packing import Graph
from django_recs.engine.features.discovery import Discovery
from django_recs.engine.features.signals import DISCOVERY
from django_recs.engine.ranking.results import (
    LIKE_YOU,
    TRENDING,
    Explanation,
    Picks,
    Reason,
    scores_of,
    shares_of,
)
from django_recs.engine.ranking.scorer import Scorer

# What the strongest link from the page's product or the cart adds to a logit.
STEERING = 3.0
# A product in this share of all orders is packaging or postage.
UBIQUITOUS = 0.8
# By ``Graph``: which kind of link makes the best reason on each list.
REASON_WORTH = {
    "customers_like_you": np.array([1, 2, 1, 0.1, 1], np.float32),
    "also_bought": np.array([1, 1e6, 1, 1, 1], np.float32),
    "similar_products": np.array([1, 1, 1, 1e6, 1], np.float32),
}


class DiscoveryPicks(Picks):
    def __init__(self, found: Discovery, scorer: Scorer) -> None:
        self.found, self._scorer = found, scorer
        logits = scorer.logits(found.signals)
        if found.name == "customers_like_you" and found.profile.anchor.any():
            logits += STEERING * found.steering()
        if found.name != "categories":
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
        if found.name == "categories":
            linked = (found.links[:, slots].sum(axis=0) > 0).tolist()
            return [LIKE_YOU if link else TRENDING for link in linked]
        evidence = found.evidence
        shown = np.zeros(found.scope.items.size, np.bool_)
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
        weights[:-1] += found.profile.anchor[found.sources]
        peaks = found.links[: len(Graph)].max(axis=1, initial=1e-9)
        worth = REASON_WORTH[found.name] / peaks
        values: Floats = evidence.strength[links] * weights[evidence.row[links]]
        values *= worth[evidence.graph[links]]
        return values

    def _reason(self, item: int, cause: tuple[int, int] | None) -> Reason:
        found, profile = self.found, self.found.profile
        if cause is None:
            if found.name != "similar_products":
                return TRENDING
            main = found.catalogue.memberships.main
            return Reason(
                "similar", int(profile.items[(main[profile.items] == main[item]).argmax()])
            )
        row, graph = cause
        if row == len(found.sources):
            return LIKE_YOU
        entry = found.sources[row]
        source = int(profile.items[entry])
        if not profile.anchor[entry]:
            return Reason(
                "because_you_bought" if profile.bought[entry] else "because_you_viewed", source
            )
        together = graph == Graph.SAME_ORDER and found.name != "similar_products"
        return Reason("bought_together" if together else "similar", source)

    def explain(self, slot: int) -> Explanation:
        found = self.found
        shares = shares_of(self._scorer, DISCOVERY, found.signals, slot)
        if found.name == "categories":
            return Explanation(shares)
        links = found.evidence.links_to(self.items[slot])
        rows = found.evidence.row[links]
        totals = np.bincount(rows, found.evidence.strength[links], len(found.sources) + 1)
        totals = (totals * found.weights[0])[:-1]
        sources = [
            (int(found.profile.items[found.sources[row]]), float(totals[row] / totals.sum()))
            for row in np.argsort(-totals, kind="stable")
            if totals[row]
        ]
        return Explanation(shares, sources)
