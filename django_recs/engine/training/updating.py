"""The maths of a routine build, which works from the purchases of a few customers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, BuildOptions, Dataset, Positions
from django_recs.engine.data.arrays import padded, section
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.packing import PURCHASE_GRAPHS, Graph, unpack_links, without_graphs
from django_recs.engine.data.totals import Totals
from django_recs.engine.data.words import title_words
from django_recs.engine.training.prepare import (
    KINDS,
    BuildTables,
    Prepared,
    purchase_times,
    word_inputs,
)
from django_recs.engine.training.rows import PRODUCT_GRAPHS, RowBuilder

# An item is recounted from all of its purchases once it has had one change for so many buyers.
# Each change thus pays for reading a bounded number of histories. A category has no row to write,
# and needs recounting only so that one buyer never passes for two.
BUYERS_PER_CHANGE = {"products": 10, "categories": 2}


class Update:
    """Takes the live build's trends and totals, and a product's position for each change to it."""

    def __init__(
        self, trends: Arrays, totals: Arrays, catalogue: Dataset, touched: Positions
    ) -> None:
        self._trends, self._totals = trends, totals
        product, category = catalogue.product_categories.T
        of_products = np.bincount(touched, minlength=len(catalogue.texts))
        of_categories = np.bincount(category, of_products[product], catalogue.category_count)
        self._recounted: dict[str, NDArray[np.bool_]] = {}
        self._changes: dict[str, Any] = {}
        for kind, new in zip(KINDS, (of_products, of_categories), strict=True):
            changes = padded(totals.get(f"{kind}.changes", np.zeros(0)), len(new)) + new
            buyers = padded(totals[f"{kind}.buyers:inf"], len(new))
            self._recounted[kind] = (new > 0) & (changes * BUYERS_PER_CHANGE[kind] >= buyers)
            self._changes[f"{kind}.changes"] = (changes * ~self._recounted[kind]).astype(np.int32)
        wanted = self._recounted["products"].copy()
        wanted[product[self._recounted["categories"][category]]] = True
        # The datasets must hold all purchases of everyone who bought one of these.
        self.products_to_read = np.flatnonzero(wanted).astype(np.int32)

    def apply(
        self, before: Dataset, after: Dataset, options: BuildOptions, *, texts_changed: bool
    ) -> Prepared:
        """The datasets hold the same customers, without and with the added purchases."""
        earlier = Clock.load(self._trends)
        clock = Clock.fit(np.concatenate([earlier.landmarks, purchase_times(after)]), after.now)
        read = {kind: Totals() for kind in KINDS}
        BuildTables(before, clock, self._totals).summarise(read, options)
        days = -clock.day(earlier.newest)
        totals = {
            kind: Totals.beside(section(kind, self._totals), days, read[kind], recounted)
            for kind, recounted in self._recounted.items()
        }
        prepared = BuildTables(after, clock, self._totals).summarise(totals, options)
        trends, inputs = {**self._trends, **prepared.trends}, prepared.inputs
        if texts_changed:
            trends["title_words"] = title_words(after.texts)
            inputs = {**inputs, **word_inputs(after)}
        return replace(
            prepared, trends=trends, totals={**prepared.totals, **self._changes}, inputs=inputs
        )

    def product_rows(
        self,
        builder: RowBuilder,
        edited: Positions,
        read_rows: Callable[[list[int]], Mapping[int, bytes]],
    ) -> dict[int, bytes]:
        """The rows that change: each keeps its links in the graphs that are not computed again."""
        text: list[Graph] = [Graph.SIMILAR_TEXT]
        bought: list[Graph] = [graph for graph in PRODUCT_GRAPHS if PURCHASE_GRAPHS[graph]]
        # Whatever is like an edited product may now link to it.
        alike = unpack_links(b"".join(builder.product_rows(edited, text)))[0]
        fresh: list[tuple[list[Graph], NDArray[Any]]] = [
            (bought, np.flatnonzero(self._recounted["products"])),
            (text, np.union1d(edited, alike)),
        ]
        subjects = np.union1d(*(positions for _, positions in fresh)).tolist()
        rows = dict.fromkeys(subjects, b"") | dict(read_rows(subjects))
        for graphs, positions in fresh:
            new = builder.product_rows(positions.astype(np.int32), graphs)
            for position, links in zip(positions.tolist(), new, strict=True):
                rows[position] = without_graphs(rows[position], graphs) + links
        return rows
