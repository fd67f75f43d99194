"""Gifts, tips and postage are found. Best sellers and accessories are not mistaken for them."""

import numpy as np
import pytest

from django_recs.engine.data import BuildOptions
from django_recs.engine.training.prepare import prepare
from tests.engine.shops import LISTS, STRATEGIES, Build, Order, background, bought, history, shop

EXTRA = 20
SIZES = [(1,), (2,), (1, 2, 3), (1, 1, 1, 2), (2, 3, 4, 5, 6), tuple(range(1, 13))]


def joined(orders, share, product=EXTRA, when=lambda products: True):
    random = np.random.default_rng(product)
    return [
        order._replace(products=[*order.products, product])
        if when(order.products) and random.random() < share
        else order
        for order in orders
    ]


def found(orders, **options):
    return prepare(shop(orders, **options), BuildOptions()).trends["ride_alongs"].tolist()


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("share", [0.2, 0.5, 0.9, 1])
def test_what_joins_any_order_rides_along(share, sizes):
    assert found(joined(background(200 * max(sizes), sizes), share)) == [EXTRA]


@pytest.mark.parametrize("sizes", SIZES[:-1], ids=str)
@pytest.mark.parametrize(("count", "share"), [(150, 0.5), (300, 0.2)])
def test_a_few_hundred_orders_are_enough(count, share, sizes):
    assert found(joined(background(count, sizes), share)) == [EXTRA]


@pytest.mark.parametrize("customers", [1, 8])
def test_a_staple_that_a_few_customers_add_to_every_order_does_not(customers):
    regulars = [
        order._replace(customer=900 + order.customer % customers) for order in background(60)
    ]

    assert found([*background(), *joined(regulars, 1)]) == []


def test_a_gift_and_a_tip_are_both_found():
    assert found(joined(joined(background(), 0.5), 0.3, 21)) == [EXTRA, 21]


def test_a_gift_with_large_orders_rides_along():
    assert found(joined(background(), 1, when=lambda products: len(products) > 2)) == [EXTRA]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("power", [0, 1, 1.5])
def test_a_best_seller_does_not(power, sizes):
    chances = 1 / np.arange(1, 21) ** power

    assert found(background(sizes=sizes, chances=chances / chances.sum())) == []


@pytest.mark.parametrize("devices", [1, 3, 7])
@pytest.mark.parametrize("share", [0.4, 1])
@pytest.mark.parametrize("sizes", [(1, 2, 3), (2, 3, 4, 5, 6)], ids=str)
def test_an_accessory_that_is_never_bought_alone_does_not(share, devices, sizes):
    orders = background(1000, sizes)

    assert found(joined(orders, share, when=lambda products: min(products) < devices)) == []


def test_a_charge_is_known_by_its_title():
    charges = ["POSTAGE", "Airmail postage", "Tip\nThank you!", "Gift wrapping", "Shipping fee"]
    charges += ["Versandkosten", "Frais de port", "ENVÍO", "送料"]
    goods = ["Postage stamp album", "Baby carriage", "Piping tip", "Lamp\nFree shipping"]

    assert found([], texts=[*charges, *goods]) == list(range(len(charges)))


def test_a_product_that_is_mostly_bought_alone_is_no_charge_whatever_its_title():
    assert found(bought(5, [0]), texts=["Delivery"]) == []


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_list_holds_or_names_a_ride_along(strategy):
    orders = [*joined(background(), 0.5), Order(300, [0, EXTRA])]
    categories = [(product, product // 5) for product in range(21)]
    build = Build(shop(orders, texts=["soap"] * 21, categories=categories), strategy)

    assert build.ranker.ride_alongs.tolist() == [EXTRA]
    for name, list_type in LISTS.items():
        for query in ({"customer": 300}, {"anchors": [1, EXTRA]}, {"history": history()}):
            ranking = build.rank(name, **query)
            items = ranking.top(30)[0]
            assert (EXTRA // 5 if list_type.holds_categories else EXTRA) not in items
            assert EXTRA not in [reason.because for reason in ranking.reasons(items)]
