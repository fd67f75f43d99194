"""What depends on all that a page or a list holds: repeats, headings, and whom it is for."""

import logging
import re
from urllib.parse import urlencode

import pytest
from django.template import Context, Engine, Template, TemplateSyntaxError

from django_recs import history, recommend
from tests.pages.test_tags import get, shown
from tests.shopping import customer, order, product, rebuild, titles
from tests.store.models import Product

pytestmark = [pytest.mark.usefixtures("built"), pytest.mark.urls("tests.pages.pages")]

OWN = '{% recs "customers_like_you" limit=4 %}'
TRENDING = '{% recs "trending" limit=20 %}'
LOOP = "{% for found in items %}<a href=x>{{ found.item }}</a>{% endfor %}"


@pytest.fixture
def cook(client):
    client.force_login(customer("cook0"))
    return client


def render(text, **values):
    return Template("{% load recs cache %}" + text).render(Context(values))


def links(html):
    return re.findall(r"<a href=[^>]+>([^<\n]+)", html)


def deferred(client, response):
    urls = re.findall('data-recs-url="([^"]+)"', response.text)
    return [client.get(url) for url in urls]


class TestRepeats:
    @pytest.mark.parametrize(
        "first", [OWN, '{% get_recs "customers_like_you" limit=4 as items %}' + LOOP]
    )
    def test_a_later_list_skips_what_an_earlier_one_showed(self, cook, first):
        found = shown(get(cook, first + TRENDING))
        assert len(found) == len(set(found)) == 24

    @pytest.mark.parametrize("step", [1, -1])
    def test_recently_viewed_takes_nothing_from_a_list_and_loses_nothing(self, cook, step):
        trending = titles(recommend.trending(limit=20))
        history.record(customer("cook0"), product(trending[0]), kind="view")
        tags = ['{% recs "recently_viewed" %}', TRENDING][::step]
        first, second = [trending[:1], trending][::step]
        assert shown(get(cook, "".join(tags))) == first + second

    def test_included_templates_are_one_page_and_each_rendering_is_a_new_one(self):
        templates = {"part": '{% load recs %}{% recs "trending" limit=3 template="plain" %}'}
        templates["plain"] = "{% for found in recommendations %}{{ found.item }} {% endfor %}"
        engine = Engine(
            loaders=[("django.template.loaders.locmem.Loader", templates)],
            libraries={"recs": "django_recs.templatetags.recs"},
        )
        page, context = (
            engine.from_string('{% include "part" %}{% include "part" only %}'),
            Context(),
        )
        for _ in range(2):
            assert page.render(context).split() == titles(recommend.trending(limit=6))

    def test_offset_goes_on_where_the_list_left_off(self, cook):
        halves = '{% recs "trending" limit=5 %}{% recs "trending" limit=5 offset=5 %}'
        assert shown(get(cook, halves)) == titles(recommend.trending())
        pages = [
            shown(get(cook, OWN + f'{{% recs "trending" offset={at} %}}'))[4:] for at in (0, 10)
        ]
        assert len({*pages[0], *pages[1]}) == 20

    def test_looking_at_a_list_does_not_use_it_up(self):
        html = render(
            '{% get_recs "trending" as items %}{% if items %}{% recs "trending" %}{% endif %}'
        )
        assert links(html) == titles(recommend.trending())

    @pytest.mark.parametrize(
        "later",
        [
            "{% cache 60 x %}" + TRENDING + "{% endcache %}",
            '{% get_recs "trending" limit=20 as items %}{% cache 60 x %}' + LOOP + "{% endcache %}",
        ],
    )
    def test_a_cached_fragment_does_not_tell_what_a_personal_list_held(self, cook, later):
        assert shown(get(cook, OWN + later))[4:] == titles(recommend.trending(limit=20))

    def test_a_deferred_list_skips_the_lists_before_it(self, cook):
        response = get(cook, OWN + '{% recs "trending" limit=20 defer=True %}')
        (fragment,) = deferred(cook, response)
        assert len({*shown(response), *shown(fragment)}) == 24


@pytest.mark.django_db(transaction=True)
def test_in_a_browser_deferred_lists_skip_each_other_and_later_ones(live_server, page):
    lists = (
        '{% recs "trending" limit=6 defer=True %}{% recs "customers_like_you" limit=6 defer=True %}'
    )
    page.goto(
        f"{live_server}/strict/?" + urlencode({"template": lists + '{% recs "trending" limit=6 %}'})
    )
    page.wait_for_selector(".recs-customers_like_you")
    assert len(set(page.locator(".recs-item a").all_inner_texts())) == 18


class TestHeadings:
    @pytest.mark.parametrize(
        ("arguments", "heading"),
        [
            ('"also_bought" product=printer fill=False', "Often bought together"),
            ('"also_bought" product=printer', "You may also like"),
            ('"also_bought" product=loner', "Selling now"),
            ('"similar_products" product=loner', "Selling now"),
            ('"similar_products" product=mug limit=1', "Similar products"),
            ('"similar_products" product=pan', "You may also like"),
            ('"customers_like_you" customer=cook limit=4', "Customers like you bought"),
            ('"customers_like_you" customer=cook', "Recommended for you"),
            ('"customers_like_you" customer=None', "Selling now"),
            ('"customers_like_you" customer=None title="Ours"', "Ours"),
        ],
    )
    def test_a_heading_is_true_of_every_item(self, arguments, heading):
        for number in range(4):
            order(f"office{number}", "printer", "ink")
        values = {"printer": product("printer"), "loner": product("loner"), "pan": product("pan1")}
        values["mug"] = product("Blue mug")
        product("Red mug")
        rebuild()
        html = render(f"{{% recs {arguments} %}}", cook=customer("cook0"), **values)
        assert re.findall('"recs-title">(.*)</h2>', html) == [heading]

    def test_a_cart_does_not_give_the_home_page_a_product_pages_heading(self, rf):
        for number in range(4):
            order(f"office{number}", "printer", "ink")
        rebuild()
        request = rf.get("/")
        request.user, request.session = customer("new"), {"cart": [product("printer").pk]}
        html = render('{% recs "customers_like_you" limit=1 %}', request=request)
        assert re.findall('"recs-title">(.*)</h2>', html) == ["Customers like you bought"]

    def test_the_pages_product_leads_and_what_follows_the_cart_says_so(self, rf):
        for number in range(4):
            order(f"office{number}", "printer", "ink")
            order(f"camper{number}", "tent", "pegs")
        rebuild()
        request = rf.get("/")
        request.user, request.session = customer("new"), {"cart": [product("printer").pk]}
        tag = '{% recs "customers_like_you" product=tent limit=1 %}'
        first, second = render(tag * 2, request=request, tent=product("tent")).split("<section")[1:]
        assert (links(first), links(second)) == (["pegs"], ["ink"])
        assert "cart" not in first
        assert '"recs-title">Goes with your cart<' in second
        assert "Goes with printer in your cart" in second

    def test_a_rival_of_what_is_in_the_cart_is_not_said_to_go_with_it(self, rf):
        for title in ("tent", "Laser printer", "Inkjet printer"):
            product(title)
        rebuild()
        request = rf.get("/")
        request.user, request.session = customer("new"), {"cart": [product("Laser printer").pk]}
        tag = '{% recs "customers_like_you" product=tent limit=100 %}'
        html = render(tag, request=request, tent=product("tent"))
        assert "Similar to Laser printer in your cart" in html


class TestCustomer:
    def test_a_template_with_no_request_names_its_customer(self):
        cook = customer("cook0")
        expected = titles(recommend.customers_like_you(cook))
        assert links(render('{% recs "customers_like_you" customer=c %}', c=cook)) == expected
        loop = '{% get_recs "customers_like_you" customer=c as items %}' + LOOP
        assert links(render(loop, c=cook)) == expected

    def test_with_neither_it_is_logged_and_not_called_personal(self, caplog):
        with caplog.at_level(logging.WARNING):
            assert "like you" not in render('{% recs "customers_like_you" %}')
        assert "no request or customer=" in caplog.text

    def test_staffs_cart_does_not_steer_another_customers_list(self, rf):
        request, cook = rf.get("/"), customer("cook0")
        request.user, request.session = customer("staff"), {"cart": [product("pan0").pk]}
        tag = '{% recs "customers_like_you" customer=c %}'
        assert "pan0" in links(render(tag, c=cook, request=request))
        request.user = cook
        assert "pan0" not in links(render(tag, c=cook, request=request))

    def test_each_customer_of_one_page_gets_their_whole_list(self):
        customers = [customer("cook0"), customer("cook3")]
        html = render(
            '{% for c in all %}{% recs "buy_again" customer=c %}{% endfor %}', all=customers
        )
        assert links(html) == [t for one in customers for t in titles(recommend.buy_again(one))]

    def test_a_cached_fragment_never_holds_their_list(self):
        tag = '{% cache 60 x %}{% recs "buy_again" customer=c %}{% endcache %}'
        assert render(tag, c=customer("cook0")) == ""

    def test_it_cannot_be_deferred(self):
        with pytest.raises(TemplateSyntaxError, match="takes no customer="):
            render('{% recs "buy_again" customer=c defer=True %}', c=customer("cook0"))


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("fill=False limit=20", {"fill": False, "limit": 20}),
        ("variety=True", {"variety": True}),
        ("within=product.category.product_set", None),
    ],
)
def test_options_reach_tags_deferred_lists_and_rest(cook, arguments, options):
    seed = product("seed1")
    given = options or {"within": Product.objects.filter(category=seed.category)}
    expected = titles(recommend.customers_like_you(customer("cook0"), **given))
    assert expected != titles(
        recommend.customers_like_you(customer("cook0"), limit=given.get("limit", 10))
    )
    tag = f'{{% recs "customers_like_you" {arguments}'
    assert shown(get(cook, tag + " %}", product="seed1")) == expected
    (fragment,) = deferred(cook, get(cook, tag + " defer=True %}", product="seed1"))
    assert shown(fragment) == expected
    if options:
        results = cook.get("/recs/customers-like-you/", options).json()["results"]
        assert [one["title"] for one in results] == expected


def test_the_rank_tag_is_the_callers_order_except_in_a_cached_fragment(cook):
    tag = "{% rank_for_customer product.category.product_set.all as items %}"
    pans = product("pan0").category.product_set.all()
    cook.force_login(customer("cook2"))  # The first cook's pans lead the usual order too.
    own, usual = (titles(recommend.rank(who, pans)) for who in (customer("cook2"), None))
    response = get(cook, tag + LOOP, product="pan0")
    assert shown(response) == own != usual
    assert "no-store" in response["Cache-Control"]
    assert (
        shown(get(cook, tag + "{% cache 60 x %}" + LOOP + "{% endcache %}", product="pan0"))
        == usual
    )
