"""A return cancels its buyer's latest purchases of that product."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def net_quantities(
    pairs: NDArray[Any], times: NDArray[Any], quantities: NDArray[np.int64]
) -> NDArray[np.int64]:
    """What is left of each line. ``pairs`` is equal for the lines of one buyer and product.

    A return has a negative quantity, and nothing is left of it. It never cancels a later purchase.
    """
    left = quantities.clip(0)
    involved = np.flatnonzero(np.isin(pairs, pairs[quantities < 0]))
    newest_first = involved[np.lexsort((quantities[involved], -times[involved], pairs[involved]))]
    current, returned, kept = None, 0, []
    for pair, quantity in zip(
        *(a[newest_first].tolist() for a in (pairs, quantities)), strict=True
    ):
        if pair != current:
            current, returned = pair, 0
        kept.append(max(quantity - returned, 0))
        returned = max(returned - quantity, 0)
    left[newest_first] = kept
    return left
