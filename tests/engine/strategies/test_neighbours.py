"""The "neighbours" strategy is exact, and similar customers are plain cosines."""

import numpy as np
import pytest

from django_recs.engine.data.packing import customer_similarities
from tests.engine.shops import STRATEGIES, Build, shop, vectors


def similarities(build, customer):
    row = build.customer_rows[customer]
    return dict(zip(row.neighbours.tolist(), customer_similarities(row.data).tolist(), strict=True))


def dense_cosines(quantities):
    unit = quantities / np.linalg.norm(quantities, axis=1, keepdims=True)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, 0)
    return cosines


def random_quantities(customers, products):
    """Every customer has product 0, and no two cosines tie."""
    random = np.random.default_rng(1)
    shape = (customers, products)
    quantities = random.integers(1, 1000, shape) * (random.random(shape) < 0.25)
    quantities[:, :2] = random.integers(1, 1000, (customers, 2))
    return quantities


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_three_customers_have_their_plain_cosines(strategy):
    build = Build(shop(vectors((3, 5, 1), (2, 1, 0), (9, 0, 4))), strategy)

    assert similarities(build, 0) == pytest.approx({1: 0.8315, 2: 0.5320}, abs=5e-5)
    assert similarities(build, 1) == pytest.approx({0: 0.8315, 2: 0.8173}, abs=5e-5)
    assert build.customer_rows[2].neighbours.tolist() == [1, 0]


def test_the_score_is_the_sum_of_the_neighbours():
    total = np.array([54, 76, 12, 65, 12, 45, 12])
    neighbours = [total // 10 + (share < total % 10) for share in range(10)]
    stranger = (0, 99, 99, 0, 0, 0, 0)
    build = Build(shop(vectors((5, 0, 0, 1, 0, 0, 5), *neighbours, stranger)), "neighbours")

    items, scores = build.rank("customers_like_you", 0).top(10)

    assert items.tolist() == [1, 5, 2, 4]
    assert scores.tolist() == [76, 45, 12, 12]


def test_customers_with_nothing_in_common_are_not_neighbours():
    build = Build(shop(vectors((1, 0), (0, 1), (2, 0))), "neighbours")

    assert similarities(build, 0) == {2: 1}
    assert similarities(build, 1) == {}


def test_equally_near_neighbours_are_taken_by_position():
    build = Build(shop(vectors(*[(1, 1)] * 21)), "neighbours", neighbours=3)

    assert build.customer_rows[2].neighbours.tolist() == [0, 1, *range(3, 21)]


@pytest.mark.parametrize("strategy", ["blend", "neighbours"])
def test_neighbours_match_the_dense_cosines(strategy, monkeypatch):
    if strategy == "neighbours":
        # As in a huge shop, where the other strategies would prune.
        monkeypatch.setattr("django_recs.engine.training.row_builder.COMPARISONS", 1)
    customers = 400
    quantities = random_quantities(customers, 30)
    cosines = dense_cosines(quantities)
    build = Build(shop(vectors(*quantities)), strategy)

    for customer in range(0, customers, 7):
        nearest = np.argsort(-cosines[customer])[:20]
        assert list(similarities(build, customer)) == nearest.tolist()
        assert list(similarities(build, customer).values()) == pytest.approx(
            cosines[customer, nearest], abs=1e-5
        )


@pytest.mark.parametrize("name", ["customers_like_you", "categories"])
def test_sums_match_the_dense_sums(name):
    quantities = random_quantities(60, 40)
    shelves = [(product, product // 2) for product in range(40)]
    build = Build(shop(vectors(*quantities), categories=shelves), "neighbours", neighbours=25)
    if name == "categories":
        quantities = quantities.reshape(60, 20, 2).sum(axis=2)

    for customer, cosines in enumerate(dense_cosines(quantities)):
        sums = quantities[np.argsort(-cosines)[:25]].sum(axis=0) * (quantities[customer] == 0)
        expected = np.argsort(-sums, kind="stable")[: np.count_nonzero(sums)]
        items, scores = build.rank(name, customer).top(len(expected))
        assert items.tolist() == expected.tolist()
        assert scores.tolist() == sums[expected].tolist()
