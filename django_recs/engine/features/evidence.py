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
        self._lengths = np.array([len(row) >> 2 for row in rows])
        if len(self.target) and self.target.max() >= size:
            # A row may be newer than the trends that this process holds.
            known = self.target < size
            self.target, self.graph = self.target[known], self.graph[known]
            self.strength = self.strength[known]
            row = np.arange(len(rows)).repeat(self._lengths)
            self._lengths = np.bincount(row[known], minlength=len(rows))
        reached = np.zeros(size, np.bool_)
        reached[self.target] = True
        reached[extra] = True
        self.items = reached.nonzero()[0]
        slots = np.empty(size, np.intp)
        slots[self.items] = np.arange(len(self.items))
        self._cell = self.graph * len(self.items) + slots.take(self.target)

    def totals(self, row_weights: Floats) -> Floats:
        """Shape (sets of weights, graphs, items): the weighted strength of each item's links."""
        totals = np.zeros((len(row_weights), GRAPHS * len(self.items)), np.float32)
        for total, weights in zip(totals, row_weights, strict=True):
            if np.count_nonzero(weights):
                np.add.at(total, self._cell, self.strength * weights.repeat(self._lengths))
        return totals.reshape(len(row_weights), GRAPHS, len(self.items))
