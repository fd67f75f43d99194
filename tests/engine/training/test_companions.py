"""The grades of shared orders, against counting the orders one by one."""

from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binom

from django_recs.engine.data.packing import LINK, POSITION_SHIFT, TAG_MASK, TAGS
from django_recs.engine.training import graphs
from tests.engine.shops import Build, Order, background, bought, shop, tastes


@pytest.mark.parametrize("batch", [50, graphs.BATCH])
def test_a_pair_is_marked_if_three_buyers_took_it_beyond_chance(monkeypatch, batch):
    monkeypatch.setattr(graphs, "BATCH", batch)
    orders = tastes(customers=10, size=8, orders=16)
    for first, extra in ((0, 2), (2, 4), (8, 6), (10, 9)):
        orders += bought(extra, [first, first + 1], first=100 + 10 * first)
    orders += [Order(number % 2, [4, 12], number) for number in range(20)]
    repeated, often = set(), set()
    for pair in permutations(range(16), 2):
        holds = np.array([[product in order.products for order in orders] for product in pair])
        buyers = {order.customer for order in orders if set(pair) <= set(order.products)}
        if len(buyers) >= 3:
            repeated.add(pair)
            with_first, without = holds[1, holds[0]], holds[1, ~holds[0]]
            chance = (without.sum() + 0.5) / (len(without) + 1)
            # Luck has a try with each of the 16 products.
            if 16 * binom.sf(with_first.sum() - 1, len(with_first), chance) < 0.1:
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
