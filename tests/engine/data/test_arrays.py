"""Packing and array routines, against the obvious arithmetic."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from django_recs.engine.data import sparse
from django_recs.engine.data.arrays import best, matmul
from django_recs.engine.data.packing import (
    MAX_PRODUCTS,
    Graph,
    customer_similarities,
    pack_links,
    unpack_links,
)


def test_links_survive_packing():
    items, strengths = np.array([0, 70_000, MAX_PRODUCTS - 1]), np.array([1, 0.3, 0.001])

    found = unpack_links(pack_links(items, strengths, Graph.BOUGHT_NEXT).tobytes())

    assert found[0].tolist() == items.tolist()
    assert set(found[1]) == {Graph.BOUGHT_NEXT}
    assert found[2] == pytest.approx(strengths, rel=0.025)


def test_empty_rows_can_be_read():
    assert len(unpack_links(b"")[0]) == 0
    assert len(customer_similarities(b"")) == 0


@pytest.mark.parametrize("count", [3, 12, 50])
def test_a_top_product_holds_the_largest_positive_entries(count):
    random = np.random.default_rng(0)
    left, right = (random.normal(size=shape).astype(np.float32) for shape in ((5, 8), (8, 12)))
    dense = np.maximum(left @ right, 0)
    dense[np.argsort(np.argsort(-dense, axis=1), axis=1) >= count] = 0

    found = sparse.top_product(csr_matrix(left), csr_matrix(right), count)

    assert found.toarray() == pytest.approx(dense, abs=1e-5)


@pytest.mark.parametrize("at_once", [10**6, 1, 100])
def test_a_top_product_gives_ties_to_the_lowest_column_however_it_is_divided(monkeypatch, at_once):
    monkeypatch.setattr(sparse, "ENTRIES_AT_ONCE", at_once)
    random = np.random.default_rng(0)
    left, right = ((random.random(shape) < 0.2).astype(np.float32) for shape in ((40, 9), (9, 60)))
    dense = left @ right
    dense[np.argsort(np.argsort(-dense, axis=1, kind="stable"), axis=1) >= 7] = 0

    found = sparse.top_product(csr_matrix(left), csr_matrix(right), 7)

    assert found.toarray().tolist() == dense.tolist()


def test_a_top_product_never_holds_the_whole_product(monkeypatch):
    monkeypatch.setattr(sparse, "ENTRIES_AT_ONCE", 20_000)
    one_buyer_of_all = csr_matrix(np.ones((1, 2000), np.float32))
    tracemalloc.start()
    try:
        found = sparse.top_product(sparse.transposed(one_buyer_of_all), one_buyer_of_all, 5)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert found.nnz == 2000 * 5
    assert peak < 2000 * 2000  # The whole takes eight bytes an entry.


def test_only_long_rows_are_cut():
    dense = np.array([[1, 0, 2, 0], [4, 1, 3, 2], [0, 0, 0, 0], [1, 2, 0, 3]], np.float32)

    found = sparse.strongest(csr_matrix(dense), 2)

    assert found.toarray().tolist() == [[1, 0, 2, 0], [4, 0, 3, 0], [0, 0, 0, 0], [0, 2, 0, 3]]


def test_the_best_scores_break_ties_by_index():
    scores = np.random.default_rng(0).integers(5, size=40)

    for count in (0, 1, 13, 39, 40, 99):
        assert best(scores, count).tolist() == sorted(np.argsort(-scores, kind="stable")[:count])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9000, 64), (64,)),
        ((9000,), (9000, 64)),
        ((70,), (70, 9000)),
        ((16, 70), (70, 500)),
        ((64, 500), (500, 64)),
        ((0, 70), (70, 9000)),
        ((3, 0), (0, 64)),
    ],
)
def test_a_product_in_blocks_equals_the_whole(left, right):
    random = np.random.default_rng(0)
    left, right = random.random(left, np.float32), random.random(right, np.float32)

    np.testing.assert_allclose(matmul(left, right), left @ right, rtol=1e-4, strict=True)
