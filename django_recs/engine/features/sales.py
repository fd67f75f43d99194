"""How each item is selling. Customers are counted, never units, so no one can bend a trend."""

import numpy as np

from django_recs.engine.data import Arrays, Floats
from django_recs.engine.data.purchases import CustomerItems
from django_recs.engine.features.signals import HALF_LIVES, SALES_FLOOR


def summarise(pairs: CustomerItems) -> Arrays:
    """Per item: its buyers, its trending score, and the columns of ``signals.SALES``."""
    trust = pairs.per_entry(pairs.trust)
    item = pairs.item.astype(np.intp)

    def total(weights: Floats) -> Floats:
        return np.bincount(item, weights * trust, pairs.width).astype(np.float32)

    def decayed(ages: Floats) -> list[Floats]:
        # The bound keeps clear of subnormal numbers, which are slow.
        return [total(np.exp2(np.maximum(ages / -life, -60))) for life in HALF_LIVES]

    buyers = total(trust)
    lately = decayed(pairs.last_age)
    # A sum of rates: a brisk shop is led by its last days, a slow one by its last months.
    trending = sum(count / max(life, 4) for count, life in zip(lately, HALF_LIVES, strict=True))
    repeaters = total((pairs.first_age > pairs.last_age).astype(np.float32))
    oldest = np.zeros(pairs.width, np.float32)
    np.maximum.at(oldest, item, pairs.first_age)
    columns = [
        trending + SALES_FLOOR / HALF_LIVES[-1],
        *(count + SALES_FLOOR for count in (buyers, *lately, *decayed(pairs.first_age))),
        (repeaters + SALES_FLOOR) / (buyers + 5),
        oldest + 1,
    ]
    return {
        "buyers": pairs.buyers.astype(np.int32),
        "trending": np.asarray(columns[0], np.float32),
        "sales": np.log(np.column_stack(columns)).astype(np.float16),
    }
