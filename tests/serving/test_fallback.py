"""Lists with no build."""

import pytest

from django_recs import history, recommend
from tests.shopping import customer, order, product, titles

pytestmark = pytest.mark.django_db


@pytest.fixture
def sold(committed):
    with committed():
        for number in range(4):
            order(f"drinker{number}", "tea", *(["cups"] if number else []))
        for number in range(2):
            order(f"patient{number}", "ointment")


def test_a_product_with_one_buyer_does_not_tell_what_else_they_bought(sold):
    order("patient0", "rare book")
    order("patient0", "rare book")
    for found in (
        recommend.also_bought(product("rare book")),
        recommend.similar_products(product("rare book")),
        recommend.customers_like_you(None, product("rare book")),
    ):
        assert found == recommend.trending()
        assert titles(found) == ["tea", "cups", "ointment"]


def test_a_product_with_two_buyers_leads_to_what_they_bought(sold):
    order("patient0", "rare book")
    order("patient1", "rare book")
    assert titles(recommend.also_bought(product("rare book")))[0] == "ointment"


def test_an_erased_customers_orders_are_one_buyers(sold, committed):
    with committed():
        order("patient0", "rare book", "ointment")
        order("patient0", "rare book", "ointment")
    with committed():
        history.forget(customer("patient0"))
        customer("patient0").delete()
    assert titles(recommend.also_bought(product("rare book")))[:2] == ["tea", "cups"]
    assert "rare book" not in titles(recommend.trending())
