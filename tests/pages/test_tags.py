import re

import pytest
from django.db import connection
from django.template import Context, Template, TemplateSyntaxError
from django.test.utils import CaptureQueriesContext

from django_recs import recommend
from django_recs.models import Purchase
from tests.shopping import customer, product, selling, titles
from tests.store.models import Category, Product
from tests.store.recs import Store

pytestmark = [pytest.mark.django_db, pytest.mark.urls("tests.pages.pages")]


def shown(response):
    return re.findall(r"(?:<a href=[^>]+>|recs-name\">)([^<\n]+)", response.content.decode())


def get(client, template, **parameters):
    return client.get("/page/", {"template": template, **parameters})


@pytest.fixture
def cook(client, built):
    client.force_login(customer("cook0"))
    return client


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('"customers_like_you"', lambda c, p: recommend.customers_like_you(c)),
        (
            '"customers_like_you" product=product limit=6',
            lambda c, p: recommend.customers_like_you(c, p, limit=6),
        ),
        (
            '"also_bought" product=product.pk offset=2',
            lambda c, p: recommend.also_bought(p, offset=2),
        ),
        ('"similar_products" product=product', lambda c, p: recommend.similar_products(p)),
        ('"buy_again" limit="3"', lambda c, p: recommend.buy_again(c, limit=3)),
        (
            '"trending" category=product.category exclude=product',
            lambda c, p: recommend.trending(category=p.category, exclude=p),
        ),
        ('"categories"', lambda c, p: recommend.categories(c)),
    ],
)
def test_both_tags_and_a_deferred_list_show_what_python_returns(cook, arguments, expected):
    wanted = titles(expected(customer("cook0"), product("pan0")))
    assert wanted
    assert shown(get(cook, f"{{% recs {arguments} %}}", product="pan0")) == wanted
    loop = f"{{% get_recs {arguments} as items %}}"
    loop += "{% for r in items %}{{ r.item }} {% endfor %}"
    assert get(cook, loop, product="pan0").content.decode().split() == wanted
    placeholder = get(cook, f"{{% recs {arguments} defer=True %}}", product="pan0")
    assert shown(placeholder) == []
    (url,) = re.findall('data-recs-url="([^"]+)"', placeholder.content.decode())
    assert shown(cook.get(url)) == wanted


def test_also_bought_with_no_product_is_for_the_cart(cook):
    session = cook.session
    session["cart"] = [product("seed1").pk, *range(10_000, 10_200)]
    session.save()
    response = get(cook, '{% recs "also_bought" %}')
    assert shown(response) == titles(recommend.also_bought(product("seed1"), customer("cook0")))
    assert "private" in response["Cache-Control"]


@pytest.mark.parametrize(
    "tag",
    [
        'recs "custmers_like_you"',
        'get_recs "similar_customers" as x',
        'recs "trending" limt=3',
        'recs "trending" limit=0',
    ],
)
def test_a_mistyped_tag_is_an_error(tag):
    with pytest.raises(TemplateSyntaxError):
        Template(f"{{% load recs %}}{{% {tag} %}}").render(Context())


@pytest.mark.parametrize("given", ["undefined", "None", "999999"])
def test_a_missing_product_falls_back(cook, given):
    response = get(cook, f'{{% recs "also_bought" product={given} %}}')
    assert shown(response) == titles(recommend.trending())


def test_a_new_product_with_nothing_like_it_gets_what_is_selling(cook):
    product("new")
    response = get(cook, '{% recs "also_bought" product=product %}', product="new")
    assert len(set(shown(response)).intersection(selling())) == 10
    assert '"recs-title">Selling now<' in response.text


def test_an_empty_list_renders_nothing(client):
    assert get(client, '{% recs "trending" %}').content == b""


def test_a_template_needs_no_request(built):
    html = Template('{% load recs %}{% recs "customers_like_you" %}').render(Context())
    assert html.count("<li ") == 10


def test_cards_can_be_overridden_and_see_the_pages_context(cook, settings, tmp_path):
    (tmp_path / "django_recs").mkdir()
    (tmp_path / "django_recs/card.html").write_text("[{{ recommendation.item }} on {{ product }}]")
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    response = get(cook, '{% recs "buy_again" limit=1 %}', product="seed1")
    assert re.search(r"\[pan\d+ on seed1\]", response.content.decode())


def test_titles_and_reasons_stay_text(cook):
    pan = product("pan1")
    Product.objects.update(title="<script>alert(1)</script>")
    Category.objects.update(name="<script>alert(2)</script>")
    template = f'{{% recs "also_bought" product={pan.pk} %}}{{% recs "categories" %}}'
    html = get(cook, template).content.decode()
    assert "<script>" not in html
    assert "Often bought with &lt;script&gt;" in html
    assert "&lt;script&gt;alert(2)" in html


def test_lists_that_are_not_personal_never_touch_the_user_or_the_session(cook):
    template = '{% recs "trending" %}{% recs "also_bought" product=product %}'
    response = get(cook, template, product="pan1")
    assert len(shown(response)) == 20
    assert not response.wsgi_request.session.accessed
    assert "Cache-Control" not in response


def test_a_page_with_three_lists_reads_the_history_once(cook):
    template = '{% recs "customers_like_you" %}{% recs "buy_again" %}{% recs "categories" %}'
    with CaptureQueriesContext(connection) as queries:
        assert get(cook, template).content.count(b"<section") == 3
    assert sum("django_recs_purchase" in query["sql"].rpartition(";")[2] for query in queries) == 1


def test_a_forged_fragment_is_refused(client):
    response = client.get("/recs/fragment/", {"list": "e30:forged"})
    assert (response.status_code, response.content) == (400, b"The list's signature is not valid.")


@pytest.mark.django_db(transaction=True)
def test_a_checkout_in_autocommit_is_synced_once_with_all_its_lines(cook):
    before = Purchase.objects.count()
    with CaptureQueriesContext(connection) as queries:
        cook.post("/checkout/")
    assert sum("django_recs" in query["sql"] for query in queries) <= 4
    assert Purchase.objects.count() == before + 5


class MuddledStore(Store):
    def get_customer(self, request):
        return request.user.pk

    def get_cart(self, request):
        return Category.objects.all()


def test_hooks_that_return_the_wrong_thing_give_a_visitors_list(cook, recs, logged_errors):
    recs(SHOP=f"{__name__}.MuddledStore")
    trending = titles(recommend.trending())
    assert shown(get(cook, '{% recs "customers_like_you" %}')) == trending
    assert shown(get(cook, '{% recs "also_bought" %}')) == trending
    assert len(cook.get("/recs/customers-like-you/").json()["results"]) == 10
    assert logged_errors


def test_a_page_renders_when_the_shop_class_cannot_be_imported(cook, recs, logged_errors):
    recs(SHOP="no.such.Shop")
    assert get(cook, '{% recs "buy_again" %}{% recs "trending" defer=True %}').content == b""
    assert logged_errors
