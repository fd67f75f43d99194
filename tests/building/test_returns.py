import random

import numpy as np
import pytest

from django_recs import recommend
from django_recs.engine.data.arrays import net_quantities
from tests.shopping import customer, order, rebuild, selling, titles, two_tastes

pytestmark = pytest.mark.django_db


def bought_again(name):
    return titles(recommend.buy_again(customer(name)))


@pytest.mark.parametrize("buyer", ["customer", "guest", "nameless"])
def test_a_product_that_always_comes_back_is_not_selling(buyer):
    two_tastes()
    for number in range(15):
        name = f"c{number}" if buyer == "customer" else None
        email = f"g{number}@example.com" if buyer == "guest" else ""
        order(name, "heater", days_ago=2, email=email)
        order(name, heater=-1, days_ago=1, email=email)
    rebuild()
    found = selling()
    assert "pan1" in found
    assert "heater" not in found


def test_a_return_leaves_buy_again_at_once(built, committed):
    assert "pan1" in bought_again("cook0")
    with committed():
        order("cook0", pan1=-1)
    assert "pan1" not in bought_again("cook0")
    assert "pan1" in bought_again("cook1")


def test_a_return_cancels_no_more_than_its_quantity_and_nothing_later(built, committed):
    with committed():
        order("c", pan1=2, days_ago=5)
        order("c", pan1=-1, pan2=-1, days_ago=3)
        order("c", "pan2")
    assert sorted(bought_again("c")) == ["pan1", "pan2"]


@pytest.mark.parametrize("seed", range(20))
def test_netting_equals_taking_each_unit_off_a_stack(seed):
    chance = random.Random(seed)
    lines = [
        (chance.randrange(3), at, chance.randint(-3, 3)) for at in chance.sample(range(99), 30)
    ]
    stacks = {0: [], 1: [], 2: []}
    for pair, at, quantity in sorted(lines):
        stacks[pair] += [at] * quantity
        del stacks[pair][max(len(stacks[pair]) + min(quantity, 0), 0) :]
    expected = [stacks[pair].count(at) for pair, at, _ in lines]
    assert net_quantities(*np.array(lines).T).tolist() == expected
