"""The customer's history and the present context are separate evidence."""

import numpy as np
import pytest

from django_recs.engine.data import LineKind
from django_recs.engine.data.shop_time import DAY
from django_recs.engine.questions import TASKS
from django_recs.engine.ranking.reasons import Reason
from django_recs.engine.training.learning import learn
from django_recs.engine.training.replay import Split
from tests.engine.shops import NOW, Build, Order, background, bought, history, shop, tastes
from tests.engine.training.test_learning import sequels

BREAD, BUTTER, OAT_MILK = 20, 21, 22


def learnt(orders):
    dataset = shop(orders)
    return Build(dataset, weights=learn(dataset, lambda _: None))


def test_a_cart_is_completed_with_companions_and_the_customers_own_staples():
    weekly = [Order(999, [OAT_MILK, week], 7 * week + 6) for week in range(10)]
    build = Build(shop([*background(), *bought(20, [BREAD, BUTTER], over=100), *weekly]))

    ranking = build.rank("also_bought", 999, anchors=[BREAD])

    assert set(ranking.top(2)[0]) == {BUTTER, OAT_MILK}
    assert ranking.reasons([BUTTER, OAT_MILK]) == [
        Reason("bought_together", BREAD, by_purchases=True),
        Reason("buy_again"),
    ]
    assert OAT_MILK not in build.top("also_bought", 999, anchors=[OAT_MILK], count=50)
    for_another = build.rank("also_bought", 0, anchors=[BREAD])
    assert for_another.top(50)[0][-1] == OAT_MILK
    assert for_another.reasons([OAT_MILK]) == [Reason("suggested")]
    assert OAT_MILK not in build.top("customers_like_you", 999, anchors=[BREAD], count=50)


@pytest.fixture(scope="module")
def gift_shop():
    """Each order is from one of six ranges, whatever its customer bought before."""
    random = np.random.default_rng(0)
    return learnt(
        Order(
            number % 300, (number // 7 % 6 * 10 + random.choice(10, 2, False)).tolist(), number / 20
        )
        for number in range(1400)
    )


def test_the_page_leads_where_orders_follow_their_products(gift_shop):
    past = history(*(Order(0, [day, day + 4], 5 + day) for day in range(4)))

    assert set(gift_shop.top("customers_like_you", history=past, anchors=[30], count=5)) < set(
        range(30, 40)
    )


@pytest.mark.parametrize(
    "query",
    [
        {"anchors": [30]},
        {"anchors": [30, 31, 32]},
        {"history": history(Order(0, [30, 31], 0, LineKind.VIEW))},
    ],
    ids=["page", "cart", "views"],
)
def test_a_visitor_is_ranked_by_the_same_weights(gift_shop, query):
    assert set(gift_shop.top("customers_like_you", count=5, **query)) < set(range(30, 40))


def test_the_history_leads_where_a_product_says_nothing_of_its_order():
    # Each order has a product of its customer's taste, and one of eight that anyone buys.
    baskets = [[own, 60 + other] for own in range(60) for other in range(8)] * 3
    random = np.random.default_rng(0)
    orders = [
        Order(basket[0] // 10 + 6 * random.integers(50), basket, random.uniform(0, 70))
        for basket in baskets
    ]
    past = history(Order(0, [10], 5), Order(0, [11], 9), Order(0, [12], 20))

    listed = learnt(orders).top("customers_like_you", history=past, anchors=[60], count=5)

    assert set(listed) < set(range(10, 20))


@pytest.mark.parametrize("name", ["page", "cart"])
def test_a_replayed_order_gives_away_nothing_of_its_answers(name):
    cutoff = NOW - 10 * DAY
    cases = Split.at(shop(tastes()), cutoff, NOW).cases(TASKS[name], varied=True)

    assert {case.query.history is None for case in cases} == {True, False}
    for case in cases:
        assert not set(case.answers) & set(case.query.anchors)
        assert case.query.history is None or (case.query.history.time < cutoff).all()


def test_products_without_a_line_change_no_weight():
    spread_out = [each._replace(products=[1000 * p for p in each.products]) for each in sequels()]

    small, large = (learn(shop(orders), lambda _: None) for orders in (sequels(), spread_out))

    assert small["customers_like_you.output"].any()
    assert all(np.array_equal(small[name], large[name]) for name in small)
