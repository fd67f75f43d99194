"""Lists that a merchant would sign, over a background of twenty products that sell evenly."""

import pytest

from django_recs.engine.data import LineKind
from django_recs.engine.data.shop_time import DAY
from django_recs.engine.ranking.reasons import Reason
from tests.engine.shops import NOW, Build, Order, background, bought, fashion, history, shop

PRINTER, INK, PAPER, CABLE = range(20, 24)
SOAP = 0


def printer_orders():
    return [
        *bought(30, [PRINTER, INK], over=170),
        *bought(12, [PRINTER, PAPER], first=1100, over=170),
        *bought(4, [PRINTER, CABLE], 120, first=1200, over=30),
        Order(1300, [PRINTER, SOAP], 0),
    ]


def codes(ranking, count=30):
    items = ranking.top(count)[0]
    return dict(
        zip(items.tolist(), (reason.code for reason in ranking.reasons(items)), strict=True)
    )


@pytest.mark.parametrize("weights", [None, fashion()], ids=["default", "fashion"])
def test_what_is_often_bought_with_a_product_leads_whatever_the_weights(weights):
    build = Build(shop([*background(), *printer_orders()]), weights=weights)

    listed = codes(build.rank("also_bought", anchors=[PRINTER]))

    assert list(listed)[:3] == [INK, PAPER, CABLE]
    assert [item for item in listed if listed[item] == "bought_together"] == [INK, PAPER, CABLE]
    # One buyer took soap with it, which is too few to speak of.
    assert listed[SOAP] == "trending"
    assert build.top("also_bought", anchors=[PRINTER], fill=False) == [INK, PAPER, CABLE]


@pytest.mark.parametrize("name", ["customers_like_you", "also_bought"])
def test_companions_lead_a_customers_list_too_but_for_their_own_products(name):
    build = Build(shop([*background(), *printer_orders()]), weights=fashion())

    for own in (history(Order(0, [5, 6], 9)), history(Order(0, [PRINTER], 0, LineKind.VIEW))):
        listed = build.top(name, anchors=[PRINTER], history=own)
        assert {*[item for item in listed if item not in own.product][:3]} == {INK, PAPER, CABLE}


def test_the_page_of_a_product_with_no_links_starts_with_its_like():
    lamp, kettle = 20, 21
    texts = [*(f"thing{n}" for n in range(20)), "", "Steel kettle"]
    texts[9] = "Glass kettle"
    build = Build(shop(background(), texts=texts, categories=[(lamp, 0), (3, 0), (4, 0)]))

    assert codes(build.rank("also_bought", anchors=[lamp]), 2) == {
        3: "same_category",
        4: "same_category",
    }
    assert build.top("also_bought", anchors=[kettle])[0] == 9
    assert build.top("also_bought", anchors=[kettle], fill=False) == []


def test_an_old_companion_is_not_crowded_out_by_hundreds_of_chance_ones():
    once = [Order(2000 + n, [PRINTER, 30 + n], n / 100) for n in range(400)]
    others = [Order(3000 + n, [30 + n % 400], n / 400) for n in range(1600)]
    build = Build(shop([*background(), *printer_orders(), *once, *others]))

    assert set(build.top("also_bought", anchors=[PRINTER], count=3)) == {INK, PAPER, CABLE}


@pytest.mark.parametrize(("buyers", "code"), [(2, "same_buyers"), (3, "bought_together")])
def test_often_counts_buyers_and_not_orders(buyers, code):
    orders = [Order(1000 + n % buyers, [PRINTER, INK], n) for n in range(20)]

    ranking = Build(shop([*background(), *orders])).rank("also_bought", anchors=[PRINTER])

    assert ranking.reasons([INK]) == [Reason(code, PRINTER, by_purchases=True)]


def test_best_sellers_that_meet_by_chance_are_not_often_bought_together():
    orders = [Order(n, [n % 2, 2 + n // 2 % 2], n / 10) for n in range(200)]

    assert Build(shop(orders)).top("also_bought", anchors=[0], fill=False) == []


@pytest.mark.parametrize("companions", [[], [INK]])
@pytest.mark.parametrize("other_buyers", [0, 4])
@pytest.mark.parametrize("count", [90, 540])
def test_two_orders_do_not_take_first_place(companions, other_buyers, count):
    junk = 22
    orders = [
        *bought(5, [PRINTER, *companions], 60, over=90),
        *bought(2, [PRINTER, junk], 0, first=1100),
    ]
    orders += bought(other_buyers, [junk], 5, first=1200, over=100)

    build = Build(shop([*background(count), *orders]))

    assert junk in build.top("also_bought", anchors=[PRINTER])[1:]
    assert junk in build.top("customers_like_you", 1, anchors=[PRINTER], count=30)[1:]
    assert junk in build.top("similar_products", anchors=[PRINTER])[1:]


@pytest.mark.parametrize(
    ("sold", "pause", "count"), [(300, 45, 540), (300, 45, 90), (80, 15, 540), (30, 45, 90)]
)
def test_trending_drops_what_has_stopped_selling(sold, pause, count):
    calendar = 20
    build = Build(shop([*background(count), *bought(sold, [calendar], pause, over=30)]))

    listed = codes(build.rank("trending"))

    assert list(listed).index(calendar) >= 10
    assert listed[calendar] == "popular"
    assert calendar not in build.top("trending", count=30, fill=False)


def test_what_most_buyers_took_with_it_leads_even_in_a_shop_too_small_to_rule_out_chance():
    pan, lid, hoe = range(3)
    orders = [*bought(4, [pan, lid], 9), *bought(3, [pan], 9, first=1100)]
    orders += [*bought(3, [lid], 9, first=1200), *bought(7, [hoe], 0, first=1300)]

    assert codes(Build(shop(orders)).rank("also_bought", anchors=[pan]), 1) == {lid: "same_buyers"}


def test_a_best_seller_still_leads_after_a_weekend_without_a_sale():
    assert Build(shop([*background(), *bought(300, [20], 2.5, over=30)])).top("trending")[0] == 20


def test_nothing_is_selling_now_in_a_shop_that_has_gone_quiet():
    busy, quiet = (Build(shop(background(), now=NOW + days * DAY)) for days in (1, 15))

    assert set(codes(busy.rank("trending"), 5).values()) == {"trending"}
    assert set(codes(quiet.rank("trending")).values()) == {"popular", "suggested"}
    assert quiet.top("trending", fill=False) == []


@pytest.mark.parametrize("name", ["similar_products", "customers_like_you", "also_bought"])
def test_similar_needs_the_same_kind_of_thing_in_the_same_category(name):
    texts = [
        "Rose teacup with saucer",
        "Dominoes with box",
        "Green teacup",
        "Milk jug",
        "Blue teacup",
    ]
    orders = [Order(n, [product], 9 - product) for n in range(3) for product in (0, 1)]
    orders += [*bought(2, [2]), *bought(2, [3], first=1100)]
    texts += [f"thing{n}" for n in range(20)]
    build = Build(shop(orders, texts=texts, categories=[(0, 0), (1, 1), (2, 1), (3, 0), (4, 0)]))

    listed = codes(build.rank(name, anchors=[0]), 4)

    assert listed == {1: "same_buyers", 2: "trending", 3: "same_category", 4: "similar"}
    assert build.top("similar_products", anchors=[0], fill=False) == [4]


def test_a_visitor_has_no_personal_evidence():
    build = Build(shop([*background(), *printer_orders()]))
    own = history(Order(0, [CABLE]))

    assert build.top("customers_like_you", fill=False) == []
    assert build.top("customers_like_you", history=own, fill=False) == [PRINTER]


@pytest.mark.parametrize("count", [12, 60, 700])
@pytest.mark.parametrize("title", ["Poster", "Poster {}", "Art poster of place{}"])
@pytest.mark.parametrize("in_category", [False, True])
def test_alike_products_share_the_exposure(count, title, in_category):
    posters = range(20, 20 + count)
    texts = [*(f"thing{n}" for n in range(20)), *(title.format(n) for n in range(count))]
    build = Build(
        shop(background(), texts=texts, categories=[(n, 0) for n in posters if in_category])
    )

    pages = [build.top("similar_products", anchors=[poster], count=4) for poster in posters]

    assert {item for page in pages for item in page} == set(posters)
    assert build.top("similar_products", anchors=[posters[5]], count=4) == pages[5]


@pytest.mark.parametrize("alike_by", ["text", "category"])
def test_variety_spreads_a_list_but_keeps_evidence_in_front(alike_by):
    bags, others = range(21, 28), range(28, 31)
    orders = [*bought(20, [20, *bags], over=50), *bought(6, [20, *others], first=1100, over=50)]
    texts = [f"thing{n}" for n in range(31)]
    if alike_by == "text":
        texts[20:28] = [f"Jumbo bag pattern{n}\nRoomy" for n in range(8)]
    categories = [(bag, 0) for bag in bags if alike_by == "category"]
    build = Build(shop([*background(), *orders], texts=texts, categories=categories))

    plain, varied = (build.top("also_bought", anchors=[20], variety=on) for on in (False, True))

    assert set(plain[:6]) <= set(bags)
    assert varied[0] == plain[0]
    assert set(others) <= set(varied[:6])
    assert set(varied) == set(plain)
