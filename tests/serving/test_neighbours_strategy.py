import numpy as np
import pytest

from django_recs import recommend
from django_recs.models import Similarity
from tests.shopping import customer, order, product, rebuild, titles

pytestmark = pytest.mark.django_db


def buy(name, vector):
    order(name, **{"ABCDEFGHIJKL"[n]: int(amount) for n, amount in enumerate(vector) if amount})


@pytest.mark.parametrize("strategy", ["neighbours", "blend"])
def test_three_customers_have_the_textbook_cosines(recs, strategy):
    recs(STRATEGY=strategy)
    for name, vector in {"1": (3, 5, 1), "2": (2, 1, 0), "3": (9, 0, 4)}.items():
        buy(name, vector)
    rebuild()
    found = {
        name: [
            (str(r.item), round(r.score, 4)) for r in recommend.similar_customers(customer(name))
        ]
        for name in "123"
    }
    assert found == {
        "1": [("2", 0.8315), ("3", 0.5320)],
        "2": [("1", 0.8315), ("3", 0.8173)],
        "3": [("2", 0.8173), ("1", 0.5320)],
    }


def test_ten_neighbours_are_summed(recs):
    recs(STRATEGY="neighbours")
    for title in "ABCDEFG":
        product(title)
    buy("me", (5, 0, 0, 1, 0, 0, 5))
    sums = np.array([54, 76, 12, 65, 12, 45, 12])
    for number in range(10):
        buy(f"near{number}", sums // 10 + (number < sums % 10))
    buy("far", (0, 0, 900, 1, 0, 0, 0))
    rebuild()
    shown = [(str(r.item), r.score) for r in recommend.customers_like_you(customer("me"))]
    assert shown == [("B", 76), ("F", 45), ("C", 12), ("E", 12)]


def test_lists_equal_the_dense_calculation(recs):
    recs(STRATEGY="neighbours", NEIGHBOURS=3)
    random = np.random.default_rng(0)
    matrix = random.integers(1, 50, (25, 12)) * (random.random((25, 12)) < 0.4)
    for title in "ABCDEFGHIJKL":
        product(title)
    for number, vector in enumerate(matrix):
        buy(f"c{number}", vector)
    rebuild()
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    cosines = unit @ unit.T - 2 * np.eye(25)
    for number in range(25):
        sums = matrix[np.argsort(-cosines[number])[:3]].sum(axis=0) * (matrix[number] == 0)
        expected = [
            ("ABCDEFGHIJKL"[n], sums[n]) for n in np.argsort(-sums, kind="stable") if sums[n]
        ]
        shown = recommend.customers_like_you(customer(f"c{number}"), limit=12)
        assert [(str(r.item), r.score) for r in shown if r.score] == expected


def test_only_nearest_neighbours_are_stored_and_never_zeros(built):
    assert Similarity.objects.filter(kind="customer").count() == 20
    near = recommend.similar_customers(customer("cook0"), limit=100)
    assert set(titles(near)) == {f"cook{n}" for n in range(1, 10)}
    assert all(found.score > 0 for found in near)


def test_guests_are_evidence_but_are_never_listed(recs):
    recs(STRATEGY="neighbours")
    order("me", "tea")
    order(None, "tea", "cups", email="one@example.com")
    order(None, "tea", cups=2, email="two@example.com")
    rebuild()
    assert [(str(r.item), r.score) for r in recommend.customers_like_you(customer("me"))] == [
        ("cups", 3)
    ]
    assert recommend.similar_customers(customer("me")) == []
