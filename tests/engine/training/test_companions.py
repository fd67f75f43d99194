"""The grades of shared orders, against counting the orders one by one."""

from itertools import permutations

import numpy as np
import pytest

from django_recs.engine.data.packing import LINK, POSITION_SHIFT, TAG_MASK, TAGS
from django_recs.engine.training import graphs
from tests.engine.shops import Build, Order, background, bought, shop, tastes


@pytest.mark.parametrize("batch", [50, graphs.BATCH])
def test_a_pair_is_marked_if_three_buyers_took_it_beyond_chance(monkeypatch, batch):
    monkeypatch.setattr(graphs, "BATCH", batch)
    orders = tastes(customers=10, size=8, orders=16)
    repeated, often = set(), set()
    for pair in permutations(range(16), 2):
        holds = np.array([[product in order.products for order in orders] for product in pair])
        buyers = {order.customer for order in orders if set(pair) <= set(order.products)}
        if len(buyers) >= 3:
            repeated.add(pair)
            if np.corrcoef(holds)[0, 1] * len(orders) ** 0.5 > 1.645:
                often.add(pair)

    rows = [np.frombuffer(row, LINK) for row in Build(shop(orders)).product_rows]

    assert set() < often < repeated
    for expected, by_tag in ((repeated, TAGS.is_repeated), (often, TAGS.is_often)):
        assert expected == {
            (product, other)
            for product, links in enumerate(rows)
            for other in (links >> POSITION_SHIFT)[by_tag[links & TAG_MASK]].tolist()
        }


def test_meeting_a_best_seller_in_long_orders_is_chance():
    long = [Order(300 + n, [30, *range(n % 2, 20, 2)], n) for n in range(12)]

    build = Build(shop([*background(), *long, *bought(5, [30, 31])]))

    assert build.top("also_bought", anchors=[30], fill=False) == [31]
