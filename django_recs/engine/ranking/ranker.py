"""Ranks one list for one caller, from the stored parts of a build."""

from collections.abc import Mapping

import numpy as np

from django_recs.engine.data import Arrays, BuildOptions, Positions, Query, no_positions
from django_recs.engine.data.packing import CustomerData
from django_recs.engine.features.caller import Caller
from django_recs.engine.features.candidates import Discovery
from django_recs.engine.features.catalogue import BuiltCatalogue
from django_recs.engine.features.reorder import Reorder
from django_recs.engine.ranking.blend import DiscoveryPicks, ReorderPicks, SteeredPicks
from django_recs.engine.ranking.results import Picks, Ranking
from django_recs.engine.ranking.scorer import Scorer
from django_recs.engine.strategies import STRATEGIES, follows_strategy
from django_recs.lists import LISTS

NO_PICKS = Picks(np.empty(0, np.intp), np.empty(0, np.float32))


class Ranker:
    """One build, ready to serve. It never changes, so threads may share it."""

    def __init__(
        self, model: Arrays, trends: Arrays, weights: Arrays | None, options: BuildOptions
    ) -> None:
        self.strategy = STRATEGIES[options.strategy]
        self.catalogue = BuiltCatalogue(model, trends)
        self.scorers = {name: Scorer.load(LISTS[name], weights or {}) for name in LISTS}

    def plan(self, query: Query) -> "Plan":
        return Plan(self, Caller(query, self.catalogue))


class Plan:
    """A list that waits for stored rows: the engine names them, and its user reads them.

    The pause lets one database query fetch the rows of a list, or of many lists.
    """

    def __init__(self, ranker: Ranker, caller: Caller) -> None:
        self._strategy, self._caller = ranker.strategy, caller
        self._scorer = ranker.scorers[caller.list_type.name]
        self.needs_customer_row = ranker.strategy.reads_customer_row(caller.list_type)
        self.rows_needed: Positions = no_positions()
        if caller.discovers and not caller.list_type.holds_categories:
            self.rows_needed = caller.profile.items[caller.sources].astype(np.int32)

    def rank(self, product_rows: Mapping[int, bytes], customer_row: bytes | None) -> Ranking:
        """Any row may be missing."""
        caller, strategy = self._caller, self._strategy
        if follows_strategy(caller.list_type) and (
            scored := strategy.score(caller, customer_row or b"")
        ):
            picks = Picks(*scored, strategy.family)
            if caller.profile.anchor.any():
                blend = DiscoveryPicks(self._discover(product_rows, None), self._scorer)
                picks = SteeredPicks(picks, blend)
            # Where a score is the neighbours' exact sum, it is zero for the rest.
            return Ranking(picks, caller.allowed, rest_scores=not strategy.exact_neighbours)
        found, picks = self.candidates(product_rows, customer_row), NO_PICKS
        if isinstance(found, Discovery):
            picks = DiscoveryPicks(found, self._scorer)
        elif isinstance(found, Reorder):
            picks = ReorderPicks(found, self._scorer)
        return Ranking(picks, None if caller.list_type.ranks == "own products" else caller.allowed)

    def candidates(
        self, product_rows: Mapping[int, bytes], customer_row: bytes | None
    ) -> Discovery | Reorder | None:
        """What the blend scores, and learns from. None when nothing is known of the caller."""
        caller = self._caller
        if caller.list_type.ranks == "own products":
            purchases = caller.history.purchases()
            return Reorder(caller, purchases) if len(purchases.item) else None
        if caller.discovers and len(caller.profile.items):
            return self._discover(product_rows, customer_row)
        return None

    def _discover(self, product_rows: Mapping[int, bytes], customer_row: bytes | None) -> Discovery:
        caller, links = self._caller, b""
        if customer_row and self.needs_customer_row:
            links = CustomerData.unpack(customer_row).links
        if caller.list_type.holds_categories:
            return Discovery(caller, caller.catalogue.category_rows, links)
        return Discovery(caller, product_rows, links)
