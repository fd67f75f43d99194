"""Ranks one list for one caller, from the stored parts of a build."""

from collections.abc import Mapping

import numpy as np

from django_recs.engine.data import Arrays, BuildOptions, Indices, Positions, Query, no_positions
from django_recs.engine.data.packing import CustomerData, Graph
from django_recs.engine.features.caller import Caller
from django_recs.engine.features.candidates import Discovery
from django_recs.engine.features.catalogue import BuiltCatalogue
from django_recs.engine.features.reorder import Reorder
from django_recs.engine.ranking import sense
from django_recs.engine.ranking.blend import blended, steered
from django_recs.engine.ranking.reasons import Reasons
from django_recs.engine.ranking.results import Picks, Ranking
from django_recs.engine.ranking.scorer import Scorer
from django_recs.engine.strategies import STRATEGIES, follows_strategy
from django_recs.engine.tasks import TASKS

NO_ITEMS = np.empty(0, np.intp)
NO_PICKS = Picks(NO_ITEMS, np.empty(0, np.float32))


class Ranker:
    """One build, ready to serve. It never changes, so threads may share it."""

    def __init__(
        self, model: Arrays, trends: Arrays, weights: Arrays | None, options: BuildOptions
    ) -> None:
        self.strategy = STRATEGIES[options.strategy]
        self.catalogue = BuiltCatalogue(model, trends)
        self.ride_alongs = self.catalogue.ride_alongs
        self.scorers = {name: Scorer.load(task, weights or {}) for name, task in TASKS.items()}

    def plan(self, query: Query) -> "Plan":
        return Plan(self, Caller(query, self.catalogue))


class Plan:
    """A list that waits for stored rows: the engine names them, and its user reads them.

    The pause lets one database query fetch the rows of a list, or of many lists.
    """

    def __init__(self, ranker: Ranker, caller: Caller) -> None:
        self._strategy, self._caller = ranker.strategy, caller
        self._scorer = ranker.scorers[caller.task.name]
        self.needs_customer_row = ranker.strategy.reads_customer_row(caller.list_type)
        self.rows_needed: Positions = no_positions()
        if caller.discovers and not caller.list_type.holds_categories:
            self.rows_needed = caller.profile.items[caller.sources].astype(np.int32)

    def rank(self, product_rows: Mapping[int, bytes], customer_row: bytes | None) -> Ranking:
        """Any row may be missing."""
        caller, strategy = self._caller, self._strategy
        rows = {row: product_rows.get(row, b"") for row in self.rows_needed.tolist()}
        anchors = caller.profile.items[caller.profile.anchor].tolist() if caller.discovers else []
        anchor_rows = {anchor: rows[anchor] for anchor in anchors if anchor in rows}
        scored = follows_strategy(caller.list_type) and strategy.score(caller, customer_row or b"")
        if scored:
            reasons = Reasons(caller, anchor_rows, liked=scored[0])
            if anchors:
                scored = steered(*scored, self._discover(product_rows, None))
            picks = Picks(*scored, shares=lambda item: {strategy.family: 1.0})
        elif (found := self.candidates(product_rows, customer_row)) is not None:
            picks, reasons = blended(found, self._scorer), Reasons(caller, rows, self._liked(found))
        else:
            picks, reasons = NO_PICKS, Reasons(caller, {}, NO_ITEMS)
        if anchor_rows:
            picks = sense.for_a_page(picks, caller, anchor_rows)
        elif rows and not scored and not caller.profile.bought.any():
            picks = sense.for_a_visit(picks, caller, rows)
        # Where a score is the neighbours' exact sum, it is zero for the rest.
        return Ranking(
            caller, picks, reasons, rest_scores=not (scored and strategy.exact_neighbours)
        )

    def _liked(self, found: Discovery | Reorder) -> Indices:
        """What similar customers bought. Categories have no customer rows to say so."""
        if isinstance(found, Reorder):
            return NO_ITEMS
        by_category = self._caller.list_type.holds_categories
        graph = Graph.SAME_CUSTOMERS if by_category else Graph.NEIGHBOURS_BOUGHT
        return found.evidence.target.compress(found.evidence.graph == graph.value)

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
