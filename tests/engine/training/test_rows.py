"""Stored rows, against the dense arithmetic that they stand for."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pytest

from django_recs.engine.data import BuildOptions
from django_recs.engine.training.prepare import prepare
from django_recs.engine.training.row_builder import RowBuilder
from django_recs.engine.training.text import word_vectors
from tests.engine.shops import Build, Order, product_neighbours, shop, tastes

# Strengths are stored in steps of 4.4%.
ROUNDING = 0.025


def linked(row, graph):
    items, strengths = product_neighbours(row).get(graph, ((), ()))
    return dict(zip(map(int, items), strengths, strict=True))


def test_same_order_links_are_the_share_of_orders():
    orders = [Order(number, [0, 1 if number < 750 else 2]) for number in range(1000)][::4]

    row = Build(shop(orders)).product_rows[0]

    assert linked(row, "same_order") == pytest.approx({1: 0.75, 2: 0.25}, rel=2 * ROUNDING)
    assert list(linked(row, "same_order")) == [1, 2]


def test_bought_next_points_forward_in_time():
    orders = [
        Order(customer, [product], 9 - product) for customer in range(3) for product in (0, 1)
    ]

    first, second = Build(shop(orders)).product_rows

    assert list(linked(first, "bought_next")) == [1]
    assert linked(second, "bought_next") == {}


def test_text_links_are_the_cosines_of_the_words():
    texts = ["Red wool scarf", "red WOOL hats", "Blue hat", "", "緑茶", "茶碗", "Hose"]
    dense = word_vectors(texts).toarray()
    cosines = dense @ dense.T - np.eye(len(texts))

    rows = Build(shop([], texts=texts)).product_rows

    assert [list(linked(row, "similar_text")) for row in rows] == [
        [1],
        [0, 2],
        [1],
        [],
        [5],
        [4],
        [],
    ]
    for row, expected in zip(rows, cosines, strict=True):
        for item, strength in linked(row, "similar_text").items():
            assert strength == pytest.approx(expected[item], rel=ROUNDING)


def test_rows_stay_small_however_much_was_bought():
    build = Build(shop(tastes(customers=100, groups=1, size=400, orders=100)))

    assert max(map(len, build.product_rows)) <= 1500
    assert max(len(row.data) for row in build.customer_rows) <= 800


def test_threads_do_not_change_a_row():
    dataset = shop(tastes(customers=200, size=150, orders=20, days=0))
    builder = RowBuilder(prepare(dataset, BuildOptions()).inputs)
    blocks = np.array_split(np.arange(len(dataset.texts)), 8)

    with ThreadPoolExecutor(4) as pool:
        rows = list(chain.from_iterable(pool.map(builder.product_rows, blocks)))

    assert rows == list(Build(dataset).product_rows)
