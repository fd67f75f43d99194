"""A build of the shop's past, which ranks cases with the code that serves requests."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from django_recs.engine.data import Arrays, BuildOptions, Dataset, Positions
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.totals import Totals
from django_recs.engine.ranking.ranker import Plan, Ranker
from django_recs.engine.training.cases import Case
from django_recs.engine.training.prepare import KINDS, BuildTables, prepare, purchase_times
from django_recs.engine.training.rows import RowBuilder

Progress = Callable[[str], None]
BLOCK = 2000


class Replay:
    """A build that is held in memory, and computes only the rows that its cases read."""

    def __init__(
        self,
        past: Dataset,
        options: BuildOptions,
        weights: Arrays | None,
        progress: Callable[[], None],
    ) -> None:
        prepared = prepare(past, options)
        self._prepared, self._weights, self._options = prepared, weights, options
        self.ranker = Ranker(prepared.model, prepared.trends, weights, options)
        self.product_rows: dict[int, bytes] = {}
        self._customer_rows: dict[int | None, bytes] = {}
        self._builder = RowBuilder(prepared.inputs)
        self._progress = progress

    def advance(self, past: Dataset) -> None:
        """Brings the trends up to a later cutoff, as a routine build does. The rest stays."""
        tables = BuildTables(past, Clock.fit(purchase_times(past), past.now))
        sales = tables.summarise({kind: Totals() for kind in KINDS}, self._options).trends
        trends = {**self._prepared.trends, **sales}
        self.ranker = Ranker(self._prepared.model, trends, self._weights, self._options)

    def plans(self, cases: Sequence[Case]) -> Iterator[tuple[Plan, bytes | None]]:
        """Each case's plan and customer row, with ``product_rows`` filled in for it."""
        for start in range(0, len(cases), BLOCK):
            self._progress()
            block = cases[start : start + BLOCK]
            plans = [self.ranker.plan(case.query) for case in block]
            self._add_product_rows({row for plan in plans for row in plan.rows_needed.tolist()})
            self._progress()
            asked = list(zip(plans, (case.customer for case in block), strict=True))
            self._add_customer_rows({who for plan, who in asked if plan.needs_customer_row})
            yield from ((plan, self._customer_rows.get(who)) for plan, who in asked)

    def top(self, cases: Sequence[Case], count: int) -> list[Positions]:
        return [plan.rank(self.product_rows, row).top(count)[0] for plan, row in self.plans(cases)]

    def _add_product_rows(self, needed: set[int]) -> None:
        missing = sorted(needed - self.product_rows.keys())
        rows = self._builder.product_rows(np.array(missing, np.int32))
        self.product_rows.update(zip(missing, rows, strict=True))

    def _add_customer_rows(self, needed: set[int | None]) -> None:
        missing = sorted(who for who in needed - self._customer_rows.keys() if who is not None)
        rows = self._builder.customer_rows(np.array(missing, np.int32))
        self._customer_rows.update(zip(missing, (row.data for row in rows), strict=True))
