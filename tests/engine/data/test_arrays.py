"""Packing and array routines, against the obvious arithmetic."""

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


def test_links_survive_packing():
    items, strengths = np.array([0, 70_000, MAX_PRODUCTS - 1]), np.array([1, 0.3, 0.001])

    found = unpack_links(pack_links(items, strengths, Graph.BOUGHT_NEXT).tobytes())

    assert found[0].tolist() == items.tolist()
    assert set(found[1]) == {Graph.BOUGHT_NEXT}
    assert found[2] == pytest.approx(strengths, rel=0.025)


def test_empty_rows_can_be_read():
    assert product_neighbours(b"") == {}
    assert len(customer_similarities(b"")) == 0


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


def test_the_best_scores_break_ties_by_index():
    scores = np.random.default_rng(0).integers(5, size=40)

    for count in (0, 1, 13, 39, 40, 99):
        assert best(scores, count).tolist() == sorted(np.argsort(-scores, kind="stable")[:count])
