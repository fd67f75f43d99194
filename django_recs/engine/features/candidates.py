"""Finds the few hundred items that are worth scoring for a caller."""

from collections.abc import Mapping

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import best, scaled
from django_recs.engine.data.packing import PURCHASE_GRAPHS, Graph
from django_recs.engine.features.caller import Caller
from django_recs.engine.features.evidence import Evidence
from django_recs.engine.features.profile import shares
from django_recs.engine.features.taste import Taste

CANDIDATES = 300
TRENDING_CANDIDATES = 100
OWN_CANDIDATES = 100
# In the choice of candidates, the worth of a link from the history and of one from the context.
LINK_WORTH = np.array([1, 3], np.float32)[:, None]


class Discovery:
    """The candidates for one caller, with all that their features are computed from."""

    def __init__(self, caller: Caller, rows: Mapping[int, bytes], customer_links: bytes) -> None:
        self.caller, self.catalogue, self.profile = caller, caller.catalogue, caller.profile
        profile, sources = caller.profile, caller.sources
        found = [rows.get(item, b"") for item in profile.items[sources].tolist()]
        own = self._own()
        seeds = np.concatenate([own, self._seeds()])
        self.evidence = Evidence([*found, customer_links], seeds, caller.items.size)
        # The customer's own row comes last, and is history at full weight.
        weights = np.zeros((2, len(sources) + 1), np.float32)
        weights[:, :-1] = shares(profile.fresh[sources], profile.present[sources])
        weights[0, -1] = bool(customer_links)
        links = self.evidence.totals(weights)
        # Drop purchase links to a product with one buyer: they would reveal that buyer's order.
        links *= caller.items.eligible[self.evidence.items] | ~PURCHASE_GRAPHS[:, None]
        if caller.list_type.finds_alternatives:
            slots = self._alternatives(links)
        else:
            slots = self._shortlist(links, own)
        # The candidates, in ascending order.
        self.items = self.evidence.items[slots]
        # Shape (2, graphs, items): the links from the history, and those from the context.
        self.links = links.take(slots, axis=2)
        # The same as rows. The last graph starts from a customer, so the context has none of it.
        self.link_rows = self.links.reshape(2 * len(Graph), len(slots))[:-1]
        self.sales = caller.items.sales.take(self.items, axis=0).T
        self.taste = Taste(caller.products, self.catalogue.products)

    def _own(self) -> Indices:
        """What the caller has looked at or, where the list may repeat it, bought."""
        profile = self.profile
        own = self.caller.allowed.allows(profile.items).nonzero()[0]
        trending = self.caller.items.trending[profile.items[own]]
        return profile.items[own[best(profile.familiarity[own] * trending**0.25, OWN_CANDIDATES)]]

    def _seeds(self) -> Indices:
        """Candidates that need no link: what sells, or the product's own category."""
        allowed = self.caller.allowed
        if not self.caller.list_type.finds_alternatives:
            return allowed.trending(TRENDING_CANDIDATES if allowed.within is None else CANDIDATES)
        memberships = self.catalogue.memberships
        own = memberships.main[self.profile.items[self.caller.sources]]
        seeds = [np.empty(0, np.intp)]
        for members in map(memberships.members, set(own[own != memberships.none].tolist())):
            seeds.append(members[allowed.allows(members)][:CANDIDATES])
        return np.concatenate(seeds)

    def _shortlist(self, links: Floats, own: Indices) -> Indices:
        """The caller's own items, and the reached ones that are both well linked and selling."""
        reached, items = self.evidence.items, self.caller.items
        allowed = self.caller.allowed.allows(reached) & items.known_to_many[reached]
        worth = LINK_WORTH / (links * allowed).max(axis=2, initial=1e-30)
        strength = worth.ravel() @ links.reshape(worth.size, len(reached)) * allowed
        candidate_score = (strength + 0.1) * np.sqrt(items.trending[reached] * allowed)
        candidate_score[reached.searchsorted(own)] = np.inf
        chosen = best(candidate_score, CANDIDATES)
        return chosen[candidate_score[chosen] > 0]

    def _alternatives(self, links: Floats) -> Indices:
        """Every reached item. Its text and category are public, so it needs no buyers."""
        reached, memberships = self.evidence.items, self.catalogue.memberships
        own = memberships.main[self.profile.items]
        same_category = np.isin(memberships.main[reached], own[own != memberships.none])
        alike = links[:, Graph.SIMILAR_TEXT].any(axis=0) | same_category
        known = self.caller.items.known_to_many[reached]
        return np.flatnonzero(self.caller.allowed.allows(reached) & (known | alike))

    def steering(self) -> Floats:
        """Per candidate, from zero to one: how closely it goes with the present context."""
        return scaled(scaled(self.links[1]).sum(axis=0))
