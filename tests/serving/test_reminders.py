"""What ``buy_again`` holds to be due."""

import pytest

from django_recs import recommend
from tests.shopping import customer, order, rebuild, titles

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _coffee_every_month():
    for number in range(8):
        order(f"regular{number}", "casserole", days_ago=100)
        for month in range(3):
            order(f"regular{number}", "coffee", days_ago=30 * month + number)
    order("due", "coffee", days_ago=29)
    order("due", "casserole")
    order("stocked", "coffee", days_ago=2)
    order("stocked", "casserole", days_ago=40)
    for days_ago in (1, 2, 3):
        order("topping up", "coffee", "casserole", days_ago=days_ago)
    rebuild()


def test_a_reminder_holds_only_what_people_reorder_and_only_when_due():
    assert titles(recommend.buy_again(customer("due"), fill=False)) == ["coffee"]
    assert recommend.buy_again(customer("stocked"), fill=False) == []
    assert recommend.buy_again(customer("topping up"), fill=False) == []


def test_what_is_due_leads_the_full_list():
    assert titles(recommend.buy_again(customer("due"))) == ["coffee", "casserole"]
