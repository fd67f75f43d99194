"""Finds the few hundred items, new to the caller, that are worth scoring."""

from collections.abc import Mapping

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import best, scaled
from django_recs.engine.data.packing import PRODUCT_GRAPHS, Graph
from django_recs.engine.features.caller import Caller
from django_recs.engine.features.evidence import Evidence
from django_recs.engine.features.taste import Taste

CANDIDATES = 300
TRENDING_CANDIDATES = 100


class Discovery:
    """The candidates for one caller, with all that their features are computed from."""

    def __init__(self, caller: Caller, rows: Mapping[int, bytes], customer_links: bytes) -> None:
        self.caller, self.catalogue, self.profile = caller, caller.catalogue, caller.profile
        profile, sources = caller.profile, caller.sources
        found = [rows.get(item, b"") for item in profile.items[sources].tolist()]
        self.evidence = Evidence([*found, customer_links], self._seeds(), caller.items.size)
        # For each row, lasting and fresh. The customer's own row comes last, at full weight.
        self.weights = np.ones((2, len(sources) + 1), np.float32)
        weights = np.array([profile.lasting[sources], profile.fresh[sources]])
        self.weights[:, :-1] = weights / weights.sum(axis=1, keepdims=True)
        lasting, fresh = map(self.evidence.totals, self.weights)
        links = np.concatenate([lasting, fresh[: len(PRODUCT_GRAPHS)]])
        shortlist = self._alternatives if caller.list_type.finds_alternatives else self._shortlist
        self.slots = shortlist(links)
        # The candidates, in ascending order.
        self.items = self.evidence.items[self.slots]
        # A row for each ``Graph`` by lasting taste, then for each product graph by fresh interest.
        self.links = links.take(self.slots, axis=1)
        self.sales = caller.items.sales.take(self.items, axis=0).T
        self.taste = Taste(caller.products, self.catalogue.products)

    def _seeds(self) -> Indices:
        """Candidates that need no link: what sells, or the product's own category."""
        allowed = self.caller.allowed
        if not self.caller.list_type.finds_alternatives:
            return allowed.trending(TRENDING_CANDIDATES)
        memberships = self.catalogue.memberships
        own = memberships.main[self.profile.items[self.caller.sources]]
        seeds = [np.empty(0, np.intp)]
        for members in map(memberships.members, set(own[own != memberships.none].tolist())):
            seeds.append(members[allowed.allows(members)][:CANDIDATES])
        return np.concatenate(seeds)

    def _shortlist(self, links: Floats) -> Indices:
        """The reached items that are both well linked and selling."""
        reached, items = self.evidence.items, self.caller.items
        allowed = self.caller.allowed.allows(reached) & items.eligible[reached]
        links *= allowed
        strength = (1 / links.max(axis=1, initial=1e-30)) @ links
        candidate_score = (strength + 0.1) * np.sqrt(items.trending[reached] * allowed)
        chosen = best(candidate_score, CANDIDATES)
        return chosen[allowed[chosen]]

    def _alternatives(self, links: Floats) -> Indices:
        """Every reached item. Its text and category are public, so it needs no buyers."""
        reached, memberships = self.evidence.items, self.catalogue.memberships
        eligible = self.caller.items.eligible[reached]
        # Drop purchase links to a product with one buyer: they would reveal that buyer's order.
        links[np.arange(len(links)) != Graph.SIMILAR_TEXT] *= eligible
        own = memberships.main[self.profile.items]
        same_category = np.isin(memberships.main[reached], own[own != memberships.none])
        alike = (links[Graph.SIMILAR_TEXT] > 0) | same_category
        return np.flatnonzero(self.caller.allowed.allows(reached) & (eligible | alike))

    def steering(self) -> Floats:
        """Per candidate, from zero to one: how closely it goes with the anchors."""
        weights = np.append(self.profile.anchor[self.caller.sources], False).astype(np.float32)
        links = scaled(self.evidence.totals(weights).take(self.slots, axis=1))
        return scaled(links.sum(axis=0))
