import math

import pytest
from django.contrib.auth.models import AnonymousUser
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_recs import recommend
from django_recs.engine.strategies import STRATEGIES
from tests.shopping import customer, order, product, rebuild, titles, two_tastes
from tests.store.models import Category, Product
from tests.store.recs import Store

pytestmark = pytest.mark.django_db

MISSING_PANS = {"pan0", "pan3", "pan6", "pan9"}  # What cook0 lacks.


def every_list(**options):
    cook, pan = customer("cook0"), product("pan1")
    return {
        "customers_like_you": recommend.customers_like_you(cook, **options),
        "visitor": recommend.customers_like_you(None, **options),
        "also_bought": recommend.also_bought(pan, **options),
        "similar_products": recommend.similar_products(pan, **options),
        "buy_again": recommend.buy_again(cook, **options),
        "trending": recommend.trending(**options),
    }


def statements(queries):
    return [query["sql"] for query in queries if "SAVEPOINT" not in query["sql"]]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_two_groups_get_their_own_products(recs, strategy):
    recs(STRATEGY=strategy, NEIGHBOURS=9)
    two_tastes()
    rebuild()
    assert set(titles(recommend.customers_like_you(customer("cook0"), limit=4))) == MISSING_PANS
    seeds = titles(recommend.customers_like_you(customer("gardener0"), limit=4))
    assert set(seeds) == {"seed0", "seed3", "seed6", "seed9"}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_first_order_gives_a_personal_list_with_no_rebuild(recs, committed, strategy):
    recs(STRATEGY=strategy)
    two_tastes()
    rebuild()
    for name, ware in (("new cook", "pan"), ("new gardener", "seed")):
        with committed():
            order(name, f"{ware}1", f"{ware}2")
        shown = titles(recommend.customers_like_you(customer(name), limit=3))
        assert [title.rstrip("0123456789") for title in shown] == [ware] * 3


def test_a_bought_product_leaves_the_list_at_once(built, committed):
    first = titles(recommend.customers_like_you(customer("cook0")))[0]
    with committed():
        order("cook0", first)
    assert first not in titles(recommend.customers_like_you(customer("cook0"), limit=100))


def test_the_pages_product_steers_the_list_and_is_left_out(built):
    for who in (customer("cook0"), None):
        plain = titles(recommend.customers_like_you(who, limit=100))
        steered = titles(recommend.customers_like_you(who, product("seed1"), limit=100))
        assert "seed1" in plain
        assert "seed1" not in steered
    assert all(title.startswith("seed") for title in steered[:5])


def test_a_visitor_gets_what_is_trending(built):
    trending = titles(recommend.trending())
    assert len(trending) == 10
    assert titles(recommend.customers_like_you(None)) == trending
    assert titles(recommend.customers_like_you(AnonymousUser())) == trending


def test_an_anonymous_user_does_not_inherit_guests_orders(built, committed):
    with committed():
        order(None, "pan1", "pan2")
    assert recommend.buy_again(AnonymousUser()) == []


def test_an_object_of_another_model_is_an_error(built):
    with pytest.raises(TypeError, match=r"auth\.User or None, not a Product"):
        recommend.customers_like_you(product("pan1"))
    with pytest.raises(TypeError, match=r"auth\.User or None, not a int"):
        recommend.customers_like_you(customer("cook0").pk)
    with pytest.raises(TypeError, match=r"store\.Product, not a store\.Category"):
        recommend.also_bought(Category.objects.first())


@pytest.mark.parametrize("options", [{"limit": 0}, {"limit": 101}, {"limit": "5"}, {"offset": -1}])
def test_silly_paging_is_refused(options):
    with pytest.raises(ValueError, match="must be a whole number"):
        recommend.trending(**options)


def test_a_cart_past_the_limit_is_refused(built):
    with pytest.raises(ValueError, match="at most 100 products, not 101"):
        recommend.also_bought(range(101))


def test_a_product_is_an_instance_or_a_key_one_or_many(built):
    pan = product("pan1")
    expected = titles(recommend.also_bought(pan))
    for given in (pan.pk, str(pan.pk), [pan], {pan.pk}, Product.objects.filter(pk=pan.pk)):
        assert titles(recommend.also_bought(given)) == expected


@pytest.mark.parametrize("missing", [10**6, 10**30, "nonsense", None, Product(title="unsaved")])
def test_a_missing_product_falls_back_to_trending(built, missing):
    assert titles(recommend.also_bought(missing)) == titles(recommend.trending())


def test_an_unpublished_product_is_gone_from_every_list(built):
    before = every_list(limit=100)
    Product.objects.filter(title__in=["pan0", "pan2"]).update(is_active=False)
    for name, after in every_list(limit=100).items():
        assert {"pan0", "pan2"} & set(titles(before[name])), name
        assert not {"pan0", "pan2"} & set(titles(after)), name


def test_a_list_is_refilled_to_its_limit(built):
    whole = titles(recommend.customers_like_you(customer("cook0"), limit=100))
    Product.objects.filter(title__in=whole[:3]).update(is_active=False)
    assert titles(recommend.customers_like_you(customer("cook0"), limit=5)) == whole[3:8]


def test_a_list_is_found_when_nearly_all_is_hidden():
    two_tastes(size=400, customers=4)
    rebuild()
    recommend.trending()
    last = titles(recommend.trending(limit=3, offset=790))
    Product.objects.exclude(title__in=last).update(is_active=False)
    assert titles(recommend.trending()) == last
    assert len(last) == 3


def test_two_pages_of_ten_are_twenty_products(built):
    pages = [titles(recommend.also_bought(product("pan1"), offset=start)) for start in (0, 10)]
    assert pages[0] + pages[1] == titles(recommend.also_bought(product("pan1"), limit=20))
    assert len({*pages[0], *pages[1]}) == 20


def test_exclude_takes_instances_and_keys(built):
    first, second, *rest = recommend.trending(limit=12)
    assert recommend.trending(exclude=[first.item, second.item.pk]) == rest
    assert recommend.trending(exclude=[first, second]) == rest


@pytest.mark.parametrize("with_build", [True, False])
def test_lists_narrow_to_a_category(with_build):
    two_tastes()
    if with_build:
        rebuild()
    garden = Category.objects.get(name="Garden")
    for name, shown in every_list(category=garden).items():
        assert len(shown) == (0 if name == "buy_again" else 10), name
        assert all(title.startswith("seed") for title in titles(shown)), name
    assert recommend.trending(category=10**6) == []


def test_a_product_moved_to_another_category_leaves_the_old_one_at_once(built):
    Product.objects.filter(title="seed1").update(category=Category.objects.get(name="Kitchen"))
    garden = Category.objects.get(name="Garden")
    assert "seed1" not in titles(recommend.trending(category=garden, limit=100))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_categories_are_unseen_ones_and_never_products_with_the_same_key(recs, strategy):
    recs(STRATEGY=strategy)
    for key, name in enumerate(["Tea", "Cups", "Tyres", "Oil"], 1):
        Product.objects.create(
            pk=5 - key, title=name.lower(), category=Category.objects.create(pk=key, name=name)
        )
    for number in range(4):
        order(f"drinker{number}", "tea", "cups")
        order(f"driver{number}", "tyres", "oil")
    order("newcomer", "tea")
    rebuild()
    shown = recommend.categories(customer("newcomer"))
    assert shown[0].item == Category.objects.get(name="Cups")
    assert "Tea" not in titles(shown)
    assert "Cups" not in titles(recommend.categories(customer("newcomer"), exclude=[2]))


def test_a_category_with_nothing_to_show_is_left_out(built):
    assert titles(recommend.categories(customer("cook0"))) == ["Garden"]
    Product.objects.filter(category__name="Garden").update(is_active=False)
    assert recommend.categories(customer("cook0")) == []


class BrandStore(Store):
    category_field = "brand"


def test_a_category_may_be_a_plain_value(recs):
    recs(SHOP=f"{__name__}.BrandStore")
    two_tastes()
    Product.objects.filter(title__startswith="pan").update(brand="Iron & Co")
    Product.objects.filter(title__startswith="seed").update(brand="Sprout")
    rebuild()
    assert [found.item for found in recommend.categories(customer("cook0"))] == ["Sprout"]
    assert all(
        title.startswith("pan") for title in titles(recommend.trending(category="Iron & Co"))
    )


def test_a_new_product_appears_among_similar_products(built):
    order("cook1", "Copper frying skillet")
    order("cook2", "Copper frying skillet")
    product("Copper frying skillet, large")
    rebuild()
    similar = recommend.similar_products(product("Copper frying skillet"), limit=3)
    assert "Copper frying skillet, large" in titles(similar)
    similar = recommend.similar_products(product("Copper frying skillet, large"), limit=1)
    assert titles(similar) == ["Copper frying skillet"]


def test_a_weekly_staple_leads_buy_again(built):
    for week in range(1, 9):
        order("cook0", "milk", days_ago=7 * week)
    rebuild()
    first = recommend.buy_again(customer("cook0"))[0]
    assert (str(first.item), first.reason) == ("milk", "buy_again")


def test_the_case_outranks_the_carrier_bag():
    for number in range(40):
        order(f"c{number}", "bag", *(["phone", "case"] if number < 6 else [f"thing{number % 9}"]))
    order("other", "bag", "phone")
    rebuild()
    assert titles(recommend.also_bought(product("phone")))[0] == "case"


def test_the_cart_steers_and_is_never_recommended(rf):
    two_tastes()
    for number in range(3):
        order(f"baker{number}", "bread", "butter")
    rebuild()
    request = rf.get("/")
    request.session = {"cart": [product("bread").pk]}
    shown = titles(recommend.customers_like_you(None, request=request, limit=100))
    assert shown[0] == "butter"
    assert "bread" not in shown


def test_reasons_name_only_what_the_customer_bought_and_the_shop_shows(built):
    bought = set(titles(recommend.buy_again(customer("cook0"), limit=100)))
    shown = recommend.customers_like_you(customer("cook0"), limit=100)
    assert {found.reason for found in shown if str(found.item).startswith("seed")} == {"trending"}
    assert "trending" not in {found.reason for found in shown[:4]}
    assert {str(found.because) for found in shown if found.because} <= bought
    together = recommend.also_bought(product("pan1"))[0]
    assert together.reason_text == "Often bought with pan1"
    Product.objects.filter(title="pan1").update(is_active=False)
    assert recommend.also_bought(product("pan1"))[0].reason_text == "Often bought together"


def test_a_shop_with_no_orders_only_suggests():
    product("pan1")
    assert {one.reason for found in every_list().values() for one in found} == {"suggested"}
    rebuild()
    assert {one.reason for found in every_list().values() for one in found} == {"suggested"}
    assert recommend.categories(customer("cook0")) == []
    assert recommend.similar_customers(customer("cook0")) == []


def test_a_shop_with_no_build_gets_lists_from_its_latest_lines(committed):
    two_tastes()
    with committed():
        order("new", "pan1", "pan2")
    shown = titles(recommend.customers_like_you(customer("new")))
    assert set(shown) == {f"pan{n}" for n in range(12)} - {"pan1", "pan2"}
    assert all(
        title.startswith("seed") for title in titles(recommend.also_bought(product("seed1")))
    )
    assert titles(recommend.categories(customer("new"))) == ["Garden"]
    assert set(titles(recommend.buy_again(customer("new")))) == {"pan1", "pan2"}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_three_products_have_finite_scores(recs, strategy):
    recs(STRATEGY=strategy)
    for number, basket in enumerate(["ab", "bc", "ac", "a"]):
        order(f"c{number}", *basket)
    rebuild()
    scores = [found.score for found in recommend.customers_like_you(customer("c3"))]
    assert len(scores) == 2
    assert all(map(math.isfinite, scores))


class JoiningStore(Store):
    def get_products(self, request):
        products = super().get_products(request).filter(orderline__quantity__gt=0)
        return products.extra(select={"badge": "'new'"})

    def is_available(self, product, request):
        return not product.title.endswith("1")


def test_items_come_once_from_the_shops_queryset_and_pass_is_available(built, recs):
    recs(SHOP=f"{__name__}.JoiningStore")
    shown = recommend.trending(limit=20)
    assert len(set(titles(shown))) == 20
    assert {found.item.badge for found in shown} == {"new"}
    assert not any(title.endswith("1") for title in titles(shown))


@pytest.mark.parametrize("limit", [1, 10, 100])
def test_a_list_takes_at_most_four_queries_even_the_first_after_a_build(limit):
    two_tastes(size=90)
    cook, pan = customer("cook0"), product("pan1")
    for ask in (
        lambda: recommend.customers_like_you(cook, pan, limit=limit),
        lambda: recommend.also_bought([pan], limit=limit),
    ):
        rebuild()
        with CaptureQueriesContext(connection) as queries:
            assert len(ask()) == limit
        assert len(statements(queries)) <= 4


@pytest.mark.parametrize(
    "absurd",
    [
        lambda: order("gardener1", seed0=10**9),
        lambda: order("gardener1", "seed0", days_ago=-26_000),
        lambda: order("reseller", *Product.objects.values_list("title", flat=True)),
    ],
    ids=["a billion", "in 2099", "a reseller"],
)
def test_one_absurd_order_does_not_bend_the_lists(absurd):
    two_tastes()
    for number in range(4):
        order(f"cook{number + 1}", "hit")
        order(f"gardener{number + 1}", "hit")
        order(f"passer{number}", "hit")
    absurd()
    rebuild()
    assert titles(recommend.trending(limit=1)) == ["hit"]
    assert set(titles(recommend.customers_like_you(customer("cook0"), limit=5))) >= MISSING_PANS


class TestVariants:
    @pytest.fixture(autouse=True)
    def shirts(self, recs):
        recs(SHOP="tests.store.recs.VariantStore")
        for size in "SM":
            product(f"shirt {size}", parent=product("shirt"))
        for number in range(4):
            order(f"c{number}", f"shirt {'SM'[number % 2]}", "tie")
            order(f"d{number}", "kettle", "tea")
        rebuild()

    def test_lines_and_arguments_roll_up(self):
        assert titles(recommend.also_bought(product("tie")))[0] == "shirt"
        for given in (product("shirt S"), product("shirt M").pk, product("shirt")):
            shown = titles(recommend.also_bought(given))
            assert shown[0] == "tie"
            assert not any(title.startswith("shirt") for title in shown)

    def test_a_parent_is_absent_when_all_its_variants_are_hidden(self):
        Product.objects.filter(title="shirt S").update(is_active=False)
        assert "shirt" in titles(recommend.trending())
        Product.objects.filter(title="shirt M").update(is_active=False)
        assert set(titles(recommend.trending())) == {"tie", "kettle", "tea"}

    def test_a_shop_that_lists_only_parents_keeps_them(self, recs):
        recs(SHOP=f"{__name__}.ParentsOnly")
        assert "shirt" in titles(recommend.trending())


class ParentsOnly(Store):
    parent_field = "parent"

    def get_products(self, request):
        return super().get_products(request).filter(parent=None)
