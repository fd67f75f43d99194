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


class Totals:
    """Each method takes a figure of the dataset's customers, and returns that of all customers."""

    def __init__(self, others: Arrays | None = None) -> None:
        self._others = others or {}
        # Each key is a name and, after a colon, a half-life in days, "least" or "most".
        self.arrays: dict[str, Floats] = {}

    def sum(self, name: str, values: Any, half_life: float = inf) -> Floats:
        """With ``half_life``, the values are sums of weights that halve in so many days."""
        return self._combine(f"{name}:{half_life}", values, np.add)

    def least_age(self, name: str, ages: Floats) -> Floats:
        """An item that has no age has infinity."""
        return self._combine(f"{name}:least", ages, np.fmin)

    def greatest_age(self, name: str, ages: Floats) -> Floats:
        """An item that has no age has minus infinity."""
        return self._combine(f"{name}:most", ages, np.fmax)

    def _combine(self, key: str, values: Any, combine: np.ufunc) -> Floats:
        if key in self._others:
            values = combine(values, self._others[key])
        self.arrays[key] = np.asarray(values, np.float32)
        return self.arrays[key]

    @classmethod
    def beside(cls, stored: Arrays, days: float, read: Self, whole: NDArray[np.bool_]) -> Self:
        """For a routine build, ``days`` after the one that ``stored`` its totals.

        ``read`` is what the dataset's customers had contributed to those. Of the ``whole`` items
        the dataset holds every purchase, so nobody else contributes.
        """
        others = {}
        for key in read.arrays.keys() & stored.keys():
            values, rule = stored[key], key.rpartition(":")[2]
            if rule in ("least", "most"):
                ages = np.append(values + days, np.full(len(whole) - len(values), np.nan))
                others[key] = np.where(whole, np.nan, ages)
                continue
            values = padded(values, len(whole)) if values.ndim else values
            others[key] = (values * 2 ** (-days / float(rule)) - read.arrays[key]).clip(0)
            if values.ndim and not key.startswith(BROWSING):
                others[key][whole] = 0
        return cls(others)
