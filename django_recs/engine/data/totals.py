"""Figures for each item that cover all customers, even where a dataset holds only some of them.

A full build counts everything. A routine build counts the few customers whom it has read, and
takes what everyone else contributes from the totals of the build before.
"""

from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, Floats
from django_recs.engine.data.arrays import padded

# Begins the name of a figure that only full builds count. A routine build just lets it age.
BROWSING = "browsing"
LAST_SALE, FIRST_SALE = "last sale", "first sale"
# Where time goes back, as after a cancellation, sums grow again, and their rounding errors too.
MAX_DOUBLINGS = 7


class Totals:
    """Each method takes a figure of the dataset's customers, and returns that of all customers."""

    def __init__(self, others: Arrays | None = None) -> None:
        self._others = others or {}
        # The key of a sum is its name and, after a colon, its half-life in days.
        self.arrays: dict[str, Floats] = {}

    def sum(self, name: str, values: Any, half_life: float = inf) -> Floats:
        """With ``half_life``, the values are sums of weights that halve in so many days."""
        return self._combine(f"{name}:{half_life}", values, np.add)

    def last_sale_age(self, ages: Floats) -> Floats:
        """An item that never sold has infinity."""
        return self._combine(LAST_SALE, ages, np.minimum)

    def first_sale_age(self, ages: Floats) -> Floats:
        """An item that never sold has minus infinity."""
        return self._combine(FIRST_SALE, ages, np.maximum)

    def _combine(self, key: str, values: Any, combine: np.ufunc) -> Floats:
        if key in self._others:
            values = combine(values, self._others[key])
        self.arrays[key] = np.asarray(values, np.float32)
        return self.arrays[key]

    @classmethod
    def of_unread_customers(
        cls, previous: Arrays, elapsed_days: float, read: Self, recounted: NDArray[np.bool_]
    ) -> Self:
        """The previous build's totals, less what the ``read`` customers gave them, and aged.

        Every buyer of a ``recounted`` item has been read, so nobody else contributes to it.
        """
        others = {key: previous[key] + elapsed_days for key in (LAST_SALE, FIRST_SALE)}
        for key in read.arrays.keys() & previous.keys() - others.keys():
            sums, half_life = previous[key], float(key.rpartition(":")[2])
            sums = padded(sums, len(recounted)) if sums.ndim else sums
            doublings = min(-elapsed_days / half_life, MAX_DOUBLINGS)
            others[key] = (sums - read.arrays[key]).clip(0) * 2**doublings
            if sums.ndim and not key.startswith(BROWSING):
                others[key][recounted] = 0
        return cls(others)
