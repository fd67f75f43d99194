"""The marks for "often", against counting the orders one by one."""

from itertools import permutations

import numpy as np
import pytest

from django_recs.engine.data.packing import LINK, POSITION_SHIFT, TAG_MASK, TAGS
from django_recs.engine.training import companions
from tests.engine.shops import Build, shop, tastes


@pytest.mark.parametrize("batch", [50, companions.BATCH])
def test_a_pair_is_marked_if_three_buyers_took_it_beyond_chance(monkeypatch, batch):
    monkeypatch.setattr(companions, "BATCH", batch)
    orders = tastes(customers=10, size=8, orders=16)
    expected = set()
    for pair in permutations(range(16), 2):
        holds = np.array([[product in order.products for order in orders] for product in pair])
        buyers = {order.customer for order in orders if set(pair) <= set(order.products)}
        if len(buyers) >= 3 and np.corrcoef(holds)[0, 1] * len(orders) ** 0.5 > 1.645:
            expected.add(pair)

    rows = [np.frombuffer(row, LINK) for row in Build(shop(orders)).product_rows]

    assert expected
    assert expected == {
        (product, other)
        for product, links in enumerate(rows)
        for other in (links >> POSITION_SHIFT)[TAGS.is_often[links & TAG_MASK]].tolist()
    }
