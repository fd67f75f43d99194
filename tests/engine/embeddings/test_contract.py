"""One contract for every embedding strategy."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

from django_recs.engine.strategies import STRATEGIES

EMBEDDINGS = {
    name: found for each in STRATEGIES.values() for name, found in each.embeddings().items()
}


@pytest.fixture(params=EMBEDDINGS)
def embedding(request):
    return EMBEDDINGS[request.param]


def planted(customers=300, items=60, tastes=3, share=0.4):
    """Customer c and item i share a taste when c % tastes == i % tastes."""
    liked = np.arange(customers)[:, None] % tastes == np.arange(items) % tastes
    chances = np.where(liked, share, 0.01)
    return csr_array(np.random.default_rng(0).random(liked.shape) < chances, dtype=np.float32)


def scores(embedding, factors, items, weights=None):
    weights = np.ones(len(items)) if weights is None else weights
    vector = embedding.embed(factors, np.array(items, np.int32), np.array(weights, np.float32))
    assert vector.dtype == np.float32
    return factors["items"] @ vector


@pytest.mark.parametrize("taste", range(3))
def test_a_new_customer_gets_the_rest_of_their_taste(embedding, taste):
    factors = embedding.fit(planted(), dimensions=3)
    bought = [taste, taste + 3, taste + 6]
    ranked = [i for i in np.argsort(-scores(embedding, factors, bought)) if i not in bought]
    assert set(ranked[:17]) == set(range(taste + 9, 60, 3))


@pytest.mark.parametrize("dimensions", [2, 64])
def test_a_few_broad_categories_work_as_items(embedding, dimensions):
    factors = embedding.fit(planted(items=8, tastes=2, share=0.7), dimensions=dimensions)
    assert set(np.argsort(-scores(embedding, factors, [0, 2]))[:4]) == {0, 2, 4, 6}


def test_the_heavier_item_leads(embedding):
    factors = embedding.fit(planted(), dimensions=3)
    found = scores(embedding, factors, [0, 1], [1, 0.1])
    assert found[3::3].mean() > found[4::3].mean()


def test_an_item_of_no_weight_changes_nothing(embedding):
    factors = embedding.fit(planted())
    with_it = scores(embedding, factors, [0, 1], [1, 0])
    np.testing.assert_allclose(with_it, scores(embedding, factors, [0]), atol=1e-5)


def test_the_same_data_gives_the_same_factors(embedding):
    np.testing.assert_equal(embedding.fit(planted()), embedding.fit(planted()))


def test_fitting_leaves_the_matrix_alone(embedding):
    matrix = planted()
    embedding.fit(matrix)
    np.testing.assert_array_equal(matrix.toarray(), planted().toarray())


def test_factors_are_plain_arrays_that_do_not_grow_with_customers(embedding):
    few, many = (embedding.fit(planted(count, items=300)) for count in (300, 900))
    assert not any(array.dtype.hasobject for array in many.values())
    assert {name: array.shape for name, array in few.items()} == {
        name: array.shape for name, array in many.items()
    }


@pytest.mark.parametrize(
    "dense",
    [
        np.zeros((0, 0)),
        np.zeros((0, 3)),
        np.zeros((3, 0)),
        np.zeros((3, 3)),
        np.ones((1, 1)),
        np.ones((5, 3)),
        np.eye(3),
        np.eye(3) * 1e-12,
        np.array([[0, 0, 0], [1e4, 1e-6, 0], [0, 0, 0]]),
    ],
)
def test_degenerate_shops_get_finite_scores(embedding, dense):
    factors = embedding.fit(csr_array(dense, dtype=np.float32), dimensions=64)
    assert factors["items"].shape == (dense.shape[1], 64)
    assert factors["items"].dtype == np.float32
    assert np.isfinite(scores(embedding, factors, range(dense.shape[1]))).all()


def test_an_empty_history_scores_nothing(embedding):
    assert not scores(embedding, embedding.fit(planted()), []).any()


def test_an_unsold_item_neither_scores_nor_steers(embedding):
    matrix = planted()
    matrix.data[matrix.indices == 5] = 0
    factors = embedding.fit(matrix)
    assert not factors["items"][5].any()
    assert not scores(embedding, factors, [5]).any()


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_serving_loads_only_numpy(name, tmp_path):
    np.savez(tmp_path / "factors.npz", **EMBEDDINGS[name].fit(planted()))
    script = """
import sys
import numpy as np
from django_recs.engine.strategies import STRATEGIES

embedding = STRATEGIES[sys.argv[1]].embeddings()[sys.argv[1]]
embedding.embed(np.load(sys.argv[2]), np.array([0]), np.ones(1, np.float32))
print(sorted({"scipy", "implicit", "django"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, name, tmp_path / "factors.npz"]
    assert subprocess.check_output(command, text=True).strip() == "[]"
