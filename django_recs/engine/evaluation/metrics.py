"""How good a set of ranked lists was, at every length up to ``LENGTH``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Positions

LENGTH = 20
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@dataclass(frozen=True, kw_only=True, slots=True)
class Metrics:
    """Means over cases. Index 0 is for lists of one item."""

    # One if all that was bought leads the list; a hit counts less the further down it is.
    ndcg: NDArray[np.float64]
    # The share of what was bought that the list held.
    recall: NDArray[np.float64]
    # The share of the sold catalogue that was recommended to anyone.
    coverage: NDArray[np.float64]
    # The share of cases that went on to buy a recommended item.
    hit_rate: NDArray[np.float64]

    @classmethod
    def of(cls, lists: Sequence[Positions], answers: Sequence[Positions], catalogue: int) -> Self:
        shown = np.full((len(lists), LENGTH), -1)
        hits = np.zeros(shown.shape)
        for row, (items, right) in enumerate(zip(lists, answers, strict=True)):
            items, wanted = items[:LENGTH], set(right.tolist())
            shown[row, : len(items)] = items
            hits[row, : len(items)] = [item in wanted for item in items.tolist()]
        counts = np.array([len(right) for right in answers])[:, None]
        ideal = np.cumsum(DISCOUNTS)[np.minimum(counts - 1, np.arange(LENGTH))]
        found = np.cumsum(hits, axis=1)
        distinct = [(np.unique(shown[:, : end + 1]) >= 0).sum() for end in range(LENGTH)]
        return cls(
            ndcg=(np.cumsum(hits * DISCOUNTS, axis=1) / ideal).mean(axis=0),
            recall=(found / counts).mean(axis=0),
            coverage=np.array(distinct) / max(catalogue, 1),
            hit_rate=(found > 0).mean(axis=0),
        )
