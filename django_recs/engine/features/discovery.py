"""Finds candidates that the caller does not have yet, and computes their signals."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import best, scaled
from django_recs.engine.data.packing import PRODUCT_GRAPHS, Graph
from django_recs.engine.features.catalogue import BuiltCatalogue
from django_recs.engine.features.evidence import Evidence
from django_recs.engine.features.profile import Profile
from django_recs.engine.features.signals import DISCOVERY, OWN_SALES, ROWS, certainty
from django_recs.engine.features.taste import Taste
from django_recs.engine.ranking.results import (
    AllowedItems,
)

MAX_SOURCES = 32
CANDIDATES = 300
TRENDING_CANDIDATES = 100
# The strength at which a link starts to count.
LINK_FLOOR = 1e-3
CATEGORY_FLOOR = 0.02


def choose_sources(profile: Profile) -> Indices:
    """The entries of the profile whose rows are worth reading."""
    return best(profile.lasting + profile.anchor, MAX_SOURCES)


class Discovery:
    """The candidates for one caller, and their signals."""

    def __init__(
        self,
        name: str,
        catalogue: BuiltCatalogue,
        scope: AllowedItems,
        profile: Profile,
        products: Profile,
        sources: Indices,
        rows: Mapping[int, bytes],
        customer_links: bytes,
    ) -> None:
        self.name, self.catalogue, self.scope = name, catalogue, scope
        self.profile, self.sources = profile, sources
        found = [rows.get(item, b"") for item in profile.items[sources].tolist()]
        self.evidence = Evidence([*found, customer_links], self._seeds(), scope.items.size)
        # For each row, lasting and fresh. The customer's own row comes last, at full weight.
        self.weights = np.ones((2, len(sources) + 1), np.float32)
        weights = np.array([profile.lasting[sources], profile.fresh[sources]])
        self.weights[:, :-1] = weights / weights.sum(axis=1, keepdims=True)
        lasting, fresh = map(self.evidence.totals, self.weights)
        links = np.concatenate([lasting, fresh[: len(PRODUCT_GRAPHS)]])
        self.slots = self._shortlist(links)
        self.items = self.evidence.items[self.slots]
        self.links = links.take(self.slots, axis=1)
        self.signals = self._signals(products)

    def _seeds(self) -> Indices:
        """Candidates that need no link."""
        if self.name != "similar_products":
            return self.scope.trending(TRENDING_CANDIDATES)
        memberships = self.catalogue.memberships
        own = memberships.main[self.profile.items[self.sources]]
        shelves = set(own[own != memberships.none].tolist())
        seeds = [np.empty(0, np.intp)]
        for members in map(memberships.members, shelves):
            seeds.append(members[self.scope.allows(members)][:CANDIDATES])
        return np.concatenate(seeds)

    def _shortlist(self, links: Floats) -> Indices:
        reached, items = self.evidence.items, self.scope.items
        allowed = self.scope.allows(reached)
        eligible = items.eligible[reached]
        if self.name == "similar_products":
            # Words and shelves are public; the purchases of a sole buyer are not.
            links[np.arange(len(links)) != Graph.SIMILAR_TEXT] *= eligible
            described = links[Graph.SIMILAR_TEXT] > 0
            return np.flatnonzero(allowed & (eligible | described | self._shelved(reached)))
        allowed &= eligible
        links *= allowed
        strength = (1 / links.max(axis=1, initial=1e-30)) @ links
        trending = items.trending[reached] * allowed
        promise = (strength + 0.1) * np.sqrt(trending)
        chosen = best(promise, CANDIDATES)
        return chosen[allowed[chosen]]

    def _shelved(self, items: Indices) -> NDArray[np.bool_]:
        memberships = self.catalogue.memberships
        shelves = memberships.main[self.profile.items]
        return np.isin(memberships.main[items], shelves[shelves != memberships.none])

    def _signals(self, products: Profile) -> Floats:
        """Shape (signals, candidates), in the order of ``signals.DISCOVERY``."""
        profile, items, catalogue = self.profile, self.scope.items, self.catalogue
        taste = Taste(products, catalogue.products)
        own_taste = taste if profile is products else Taste(profile, items)
        sales = items.sales.take(self.items, axis=0).T
        signals = np.empty((len(DISCOVERY), len(self.items)), np.float32)

        np.log1p(self.links * (1 / LINK_FLOOR), out=signals[ROWS["links"]])
        signals[ROWS["relative_links"]] = scaled(self.links)
        usual = catalogue.order_share[self.items] if profile is products else 0
        signals[ROWS["companion"]] = certainty(self.links[Graph.SAME_ORDER] - usual, 0.25)

        affinity = items.project("svd.items", self.items, own_taste.vectors)
        embedded = signals[ROWS["embeddings"]]
        embedded[:2] = scaled(affinity)
        embedded[2:4] = affinity * items.inverse_length[self.items]
        embedded[4:] = items.project("audience", self.items, taste.vectors)
        if self.name == "similar_products":
            embedded *= items.eligible[self.items]

        signals[ROWS["category"]] = self._shelf_interest(taste) if profile is products else 0

        # Whoever shopped often while an item was on sale, and left it, is unlikely to want it.
        passed_over = profile.log_ages.searchsorted(sales[-1])
        exposure = signals[ROWS["exposure"]]
        exposure[0], exposure[1] = np.log1p(passed_over), passed_over / len(profile.items)

        signals[ROWS["sales"]] = sales
        own_sales = taste.weights[0] @ catalogue.products.sales.take(taste.items, axis=0)
        caller = signals[ROWS["caller"]]
        caller[0], caller[1] = math.log(len(profile.items)), math.log1p(profile.idle_days)
        caller[2:] = own_sales[OWN_SALES, None]
        return signals

    def _shelf_interest(self, taste: Taste) -> Floats:
        memberships = self.catalogue.memberships
        own, shelves = memberships.main[taste.items], memberships.main[self.items]
        interest = np.array([np.bincount(own, row, memberships.none + 1) for row in taste.weights])
        interest[:, -1] = 0
        return np.log1p(interest.take(shelves, axis=1) / CATEGORY_FLOOR, dtype=np.float32)

    def steering(self) -> Floats:
        """Per candidate, from zero to one: how closely it goes with the anchors."""
        weights = np.append(self.profile.anchor[self.sources], False).astype(np.float32)
        links = scaled(self.evidence.totals(weights).take(self.slots, axis=1))
        return scaled(links.sum(axis=0))
