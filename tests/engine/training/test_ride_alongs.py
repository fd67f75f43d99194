"""Only a plain sign hides a product: baskets alone cannot tell a free gift from a vase."""

from dataclasses import replace

import numpy as np
import pytest

from django_recs.engine.data import BuildOptions
from django_recs.engine.training.prepare import prepare
from tests.engine.shops import (
    LISTS,
    STRATEGIES,
    Build,
    Order,
    background,
    bought,
    history,
    positions,
    shop,
)

EXTRA = 20


def joined(orders, share, product=EXTRA, when=lambda products: True):
    random = np.random.default_rng(product)
    return [
        order._replace(products=[*order.products, product])
        if when(order.products) and random.random() < share
        else order
        for order in orders
    ]


def found(orders, *titles, free=()):
    dataset = replace(shop(orders, texts=["ware"] * EXTRA + [*titles]), given_away=positions(free))
    return prepare(dataset, BuildOptions()).trends["ride_alongs"].tolist()


@pytest.mark.parametrize("share", [0.05, 0.4, 1])
@pytest.mark.parametrize("is_free", [False, True])
def test_what_joins_any_order_is_hidden_only_if_it_is_given_away(share, is_free):
    free = [EXTRA] * is_free
    assert found(joined(background(), share), "Vase", free=free) == free


@pytest.mark.parametrize(
    "title",
    [
        *("POSTAGE", "Airmail postage", "Tip\nThank you!", "Gift wrapping", "Shipping fee"),
        *("Versandkosten", "Frais de port", "ENVÍO", "送料", "Transportversicherung"),
        *("Parcel insurance (up to £50)", "Shipping protection - $1.98", "Insurance band A"),
        *("Parcel Insurance Basic", "£50 parcel insurance", "Versandversicherung bis 50 €"),
        *("Route Package Protection", "Free sample: rose soap", "Perfume sample 2ml"),
    ],
)
def test_a_charge_a_sample_or_insurance_is_known_by_its_title(title):
    assert found(joined(background(), 0.2), title) == [EXTRA]


@pytest.mark.parametrize(
    "title",
    [
        *("Postage stamp album", "Baby carriage", "Piping tip", "Lamp\nFree shipping"),
        *("Porto 10 Anos Tawny", "Tip #12 round nozzle", "Porto, ruby", "Seguro de puerta"),
        *("Sample pack of teas", "Insurance document wallet", "Sun protection", "Carriage clock"),
    ],
)
def test_goods_with_such_a_word_in_their_title_are_shown(title):
    assert found(joined(background(), 0.2), title) == []


@pytest.mark.parametrize("title", ["Porto", "Gift wrap", "Carriage", "Tip"])
def test_what_is_also_bought_alone_is_shown_whatever_its_title_or_price(title):
    orders = [*joined(background(), 0.1), *bought(25, [EXTRA])]
    assert found(orders, title, free=[EXTRA]) == []


def test_an_order_of_port_and_postage_is_an_order_of_port():
    orders = joined([*joined(background(), 0.1), *bought(25, [EXTRA])], 1, product=21)
    assert found(orders, "Porto", "Postage") == [21]


def test_a_shop_of_samples_shows_them_all():
    titles = [f"Perfume {n} sample" for n in range(20)]
    assert prepare(shop(background(), texts=titles), BuildOptions()).trends["ride_alongs"].size == 0


def test_a_few_orders_prove_nothing():
    assert found([*background(), *bought(3, [0, EXTRA])], "Porto") == []


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_list_holds_or_names_a_ride_along(strategy):
    orders = [*joined(background(), 0.5), Order(300, [0, EXTRA])]
    categories = [(product, product // 5) for product in range(21)]
    build = Build(
        shop(orders, texts=["soap"] * 20 + ["soap sample"], categories=categories), strategy
    )

    assert build.ranker.catalogue.ride_alongs.tolist() == [EXTRA]
    for name, list_type in LISTS.items():
        for query in ({"customer": 300}, {"anchors": [1, EXTRA]}, {"history": history()}):
            ranking = build.rank(name, **query)
            items = ranking.top(30)[0]
            assert (EXTRA // 5 if list_type.holds_categories else EXTRA) not in items
            assert EXTRA not in [reason.because for reason in ranking.reasons(items)]
