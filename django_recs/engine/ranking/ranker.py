"""Ranks one list for one caller, from the stored parts of a build. Imports no SciPy."""

from collections.abc import Mapping

import numpy as np

from django_recs.engine.data import Arrays, BuildOptions, Positions, Query
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.packing import CustomerData, customer_links
from django_recs.engine.data.values import no_positions
from django_recs.engine.features.catalogue import BuiltCatalogue
from django_recs.engine.features.discovery import Discovery, choose_sources
from django_recs.engine.features.profile import AgedHistory, Profile
from django_recs.engine.features.reorder import Reorder, ReorderPicks
from django_recs.engine.features.signals import SIGNALS
from django_recs.engine.ranking import alone as strategies
from django_recs.engine.ranking.blend import DiscoveryPicks
from django_recs.engine.ranking.results import AllowedItems, Explanation, Picks, Ranking, Reason
from django_recs.engine.ranking.scorer import Scorer

__all__ = ["Explanation", "Plan", "Ranker", "Ranking", "Reason"]

NO_PICKS = Picks(np.empty(0, np.intp), np.empty(0, np.float32))


class Ranker:
    """One build, ready to serve. It never changes, so threads may share it."""

    def __init__(
        self, model: Arrays, trends: Arrays, weights: Arrays | None, options: BuildOptions
    ) -> None:
        self.strategy = options.strategy
        self.clock = Clock.load(trends)
        self.catalogue = BuiltCatalogue(model, trends)
        self.scorers = {name: Scorer.load(name, weights or {}) for name in SIGNALS}

    def plan(self, query: Query) -> "Plan":
        if query.list_type.name != "trending" and query.list_type.name not in SIGNALS:
            raise ValueError(f"There is no list named {query.list_type.name!r}.")
        return Plan(self, query)


class Plan:
    """A query that has been read, and waits for the rows in ``rows_needed``."""

    def __init__(self, ranker: Ranker, query: Query) -> None:
        self._ranker, self._name = ranker, query.list_type.name
        catalogue = ranker.catalogue
        items = catalogue.products
        anchors = query.anchors.astype(np.intp)
        anchors = anchors[(anchors >= 0) & (anchors < items.size)]
        self._events = AgedHistory.read(query, ranker.clock, items.size)
        self.rows_needed: Positions = no_positions()
        excluded = anchors
        if query.list_type.name not in ("trending", "buy_again"):
            # ``_profile`` is in the list's own items, which may be categories.
            self._profile = self._products = Profile.of(self._events, anchors)
            if query.list_type.name == "categories":
                items, shelves = catalogue.categories, catalogue.memberships
                self._profile = Profile.of(
                    self._events.by_category(shelves), shelves.of(anchors)[0]
                )
            profile = self._profile
            self._sources = choose_sources(profile)
            excluded = profile.items[profile.bought | profile.anchor]
            if query.list_type.name != "categories":
                self.rows_needed = profile.items[self._sources].astype(np.int32)
        within = None
        if query.within is not None:
            within = np.zeros(items.size, np.bool_)
            within[query.within[(query.within >= 0) & (query.within < items.size)]] = True
        self._scope = AllowedItems(items=items, excluded=excluded, within=within)

    def rank(self, product_rows: Mapping[int, bytes], customer_row: bytes | None) -> Ranking:
        """Any row may be missing."""
        if self._name in ("customers_like_you", "categories") and self._ranker.strategy != "blend":
            ranking = self._by_strategy(product_rows, customer_row)
            if ranking is not None:
                return ranking
        found = self.candidates(product_rows, customer_row)
        picks = NO_PICKS
        if isinstance(found, Discovery):
            picks = DiscoveryPicks(found, self._ranker.scorers[self._name])
        elif isinstance(found, Reorder):
            picks = ReorderPicks(found, self._ranker.scorers[self._name])
        return Ranking(picks, None if self._name == "buy_again" else self._scope)

    def candidates(
        self, product_rows: Mapping[int, bytes], customer_row: bytes | None
    ) -> Discovery | Reorder | None:
        """What the blend scores, and learns from. None when nothing is known of the caller."""
        if self._name == "buy_again":
            purchases = self._events.purchases()
            order_share = self._ranker.catalogue.order_share
            return Reorder(purchases, self._scope, order_share) if len(purchases.item) else None
        if self._name == "trending" or not len(self._profile.items):
            return None
        return self._discover(product_rows, customer_row)

    def _discover(self, product_rows: Mapping[int, bytes], customer_row: bytes | None) -> Discovery:
        catalogue = self._ranker.catalogue
        rows = catalogue.category_rows if self._name == "categories" else product_rows
        links = b""
        if customer_row and self._name == "customers_like_you":
            links = customer_links(customer_row)
        return Discovery(
            self._name,
            catalogue,
            self._scope,
            self._profile,
            self._products,
            self._sources,
            rows,
            links,
        )

    def _by_strategy(
        self, product_rows: Mapping[int, bytes], customer_row: bytes | None
    ) -> Ranking | None:
        """None when the strategy cannot rank for this caller yet, and the blend must."""
        strategy = self._ranker.strategy
        picks = None
        if strategy != "neighbours":
            picks = strategies.by_embedding(strategy, self._profile, self._scope)
        elif customer_row and self._profile.bought.any():
            data = CustomerData.unpack(customer_row)
            sums = data.categories if self._name == "categories" else data.products
            picks = strategies.by_neighbours(sums, self._scope)
        if picks is None:
            return None
        if self._profile.anchor.any():
            found = self._discover(product_rows, None)
            picks = strategies.SteeredPicks(
                picks, DiscoveryPicks(found, self._ranker.scorers[self._name])
            )
        # Under "neighbours" a score is the neighbours' sum, which for the rest is zero.
        return Ranking(picks, self._scope, rest_scores=strategy != "neighbours")
