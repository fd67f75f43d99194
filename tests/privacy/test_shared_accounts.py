"""Accounts that stand for many people, and many orders that stand for one."""

import pytest
from django.contrib.auth.models import User

from django_recs import recommend
from tests.shopping import order, product, rebuild, selling, titles

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _ordinary_orders():
    for number in range(24):
        order(f"buyer{number}", f"ware{number % 6}", days_ago=number % 9)


@pytest.mark.parametrize("account", ["walk-in", "front desk"])
def test_each_sale_of_a_till_counts_as_a_guests(account):
    for number in range(80):
        order(account, "roll", "butter", f"snack{number % 5}", days_ago=number % 10)
    rebuild()
    assert set(titles(recommend.trending(limit=2))) == {"roll", "butter"}
    assert titles(recommend.also_bought(product("roll"), fill=False))[0] == "butter"


def test_an_account_for_leavers_does_not_join_their_orders():
    for number in range(4):
        order("deleted", "kayak", days_ago=number)
        order("deleted", "nappies", days_ago=number + 5)
        order(f"paddler{number}", "kayak")
        order(f"parent{number}", "nappies")
    order("paddler0", "nappies", days_ago=3)
    rebuild()
    found = {str(one.item): one.reason for one in recommend.also_bought(product("kayak"))}
    assert found["nappies"] == "trending"


@pytest.mark.parametrize("buyer", ["owner", None])
def test_trying_the_checkout_forty_times_counts_once(buyer):
    for _ in range(40):
        order(buyer, "anvil", "feather")
    rebuild()
    assert titles(recommend.trending())[0].startswith("ware")
    assert recommend.also_bought(product("anvil"), fill=False) == []


@pytest.mark.parametrize(("orders", "days"), [(31, 25), (40, 3)])
def test_a_regular_customer_or_a_tester_is_not_taken_for_a_till(orders, days):
    for number in range(orders):
        order("regular", "syrup", "lids", f"cups{number % 5}", days_ago=number % days)
    rebuild()
    assert "syrup" not in selling()


def test_a_firms_address_is_not_taken_for_a_placeholder():
    User.objects.create(username="cafe", email="pos@cafe.example")
    for number in range(3):
        order("cafe", "syrup", "lids", days_ago=number)
    rebuild()
    assert "syrup" not in selling()
