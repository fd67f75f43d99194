"""The links that lead from a caller to the items they might want."""

from collections.abc import Sequence

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.packing import Graph, unpack_links

GRAPHS = len(Graph)


class Evidence:
    """The links of several rows, and the distinct items that they and ``extra`` lead to.

    The work grows with the links, never with the catalogue.
    """

    def __init__(self, rows: Sequence[bytes], extra: Indices, size: int) -> None:
        self.target, self.graph, self.strength = unpack_links(b"".join(rows))
        self.row = np.arange(len(rows)).repeat([len(row) >> 2 for row in rows])
        if len(self.target) and self.target.max() >= size:
            # A row may be newer than the trends that this process holds.
            known = self.target < size
            self.target, self.graph = self.target[known], self.graph[known]
            self.strength, self.row = self.strength[known], self.row[known]
        reached = np.zeros(size, np.bool_)
        reached[self.target] = True
        reached[extra] = True
        self.items = reached.nonzero()[0]
        slots = np.empty(size, np.int32)
        slots[self.items] = np.arange(len(self.items), dtype=np.int32)
        self._cell = self.graph * len(self.items) + slots.take(self.target)

    def totals(self, row_weights: Floats) -> Floats:
        """Shape (graphs, items): the weighted strength of the links to each item."""
        totals = np.zeros(GRAPHS * len(self.items), np.float32)
        np.add.at(totals, self._cell, self.strength * row_weights.take(self.row))
        return totals.reshape(GRAPHS, len(self.items))

    def links_to(self, item: int) -> Indices:
        return np.flatnonzero(self.target == item)
