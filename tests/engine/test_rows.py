"""Stored rows, against the dense arithmetic that they stand for."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from django_recs.engine.data import sparse
from django_recs.engine.data.arrays import best
from django_recs.engine.data.packing import (
    MAX_PRODUCTS,
    Graph,
    customer_similarities,
    pack_links,
    product_neighbours,
    unpack_links,
)
from django_recs.engine.features.evidence import Evidence
from django_recs.engine.training.text import word_vectors
from tests.engine.shops import Build, Order, shop, tastes

# Strengths are stored in steps of 4.4%.
ROUNDING = 0.025


def linked(row, graph):
    items, strengths = product_neighbours(row).get(graph, ((), ()))
    return dict(zip(map(int, items), strengths, strict=True))


def test_links_survive_packing():
    items, strengths = np.array([0, 70_000, MAX_PRODUCTS - 1]), np.array([1, 0.3, 0.001])

    found = unpack_links(pack_links(items, strengths, Graph.BOUGHT_NEXT).tobytes())

    assert found[0].tolist() == items.tolist()
    assert set(found[1]) == {Graph.BOUGHT_NEXT}
    assert found[2] == pytest.approx(strengths, rel=ROUNDING)


def test_empty_rows_can_be_read():
    assert product_neighbours(b"") == {}
    assert len(customer_similarities(b"")) == 0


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


@pytest.mark.parametrize("count", [3, 12, 50])
def test_a_top_product_holds_the_largest_positive_entries(count):
    random = np.random.default_rng(0)
    left, right = (random.normal(size=shape).astype(np.float32) for shape in ((5, 8), (8, 12)))
    dense = np.maximum(left @ right, 0)
    dense[np.argsort(np.argsort(-dense, axis=1), axis=1) >= count] = 0

    found = sparse.top_product(csr_matrix(left), csr_matrix(right), count)

    assert found.toarray() == pytest.approx(dense, abs=1e-5)


def test_only_long_rows_are_cut():
    dense = np.array([[1, 0, 2, 0], [4, 1, 3, 2], [0, 0, 0, 0], [1, 2, 0, 3]], np.float32)

    found = sparse.strongest(csr_matrix(dense), 2)

    assert found.toarray().tolist() == [[1, 0, 2, 0], [4, 0, 3, 0], [0, 0, 0, 0], [0, 2, 0, 3]]


def test_threads_do_not_change_a_row(monkeypatch):
    dataset = shop(tastes(customers=200, size=150, orders=20, days=0))
    monkeypatch.setattr(sparse, "THREADED_ENTRIES", 0)
    rows = []
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        build = Build(dataset)
        rows.append([*build.product_rows, *(row.data for row in build.customer_rows)])

    assert rows[0] == rows[1]


def test_the_best_scores_break_ties_by_index():
    scores = np.random.default_rng(0).integers(5, size=40)

    for count in (0, 1, 13, 39, 40, 99):
        assert best(scores, count).tolist() == sorted(np.argsort(-scores, kind="stable")[:count])


def test_evidence_adds_up_the_links_of_its_rows():
    rows = Build(shop(tastes())).product_rows[9:15]
    weights = np.linspace(1, 2, len(rows), dtype=np.float32)
    dense = np.zeros((len(Graph), 24))
    for row, weight in zip(rows, weights, strict=True):
        for item, graph, strength in zip(*unpack_links(row), strict=True):
            dense[graph, item] += weight * strength

    evidence = Evidence(rows, np.array([23]), 24)

    assert evidence.totals(weights) == pytest.approx(dense[:, evidence.items], rel=1e-5)
    assert set(evidence.items) == {23, *np.flatnonzero(dense.any(axis=0))}
