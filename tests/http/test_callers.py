"""What only the caller may see reaches nobody else, whichever method of the shop decides it."""

import re

import pytest
from django.contrib.auth.models import Permission
from django.http import HttpRequest
from django.template import RequestContext, Template
from django.test import Client

from django_recs import recommend
from tests.shopping import customer, titles
from tests.store.recs import Store

pytestmark = [pytest.mark.urls("tests.pages.pages"), pytest.mark.usefixtures("built")]

TRENDING = '{% recs "trending" limit=30 %}'
HANDED_OVER = '{% get_recs "trending" limit=30 as items %}'
LOOP = "{% for r in items %}{{ r.item }} {% endfor %}"


def mark_trade(get_response):
    def handle(request):
        request.is_trade = request.user.username == "trader"
        return get_response(request)

    return handle


class ByUser(Store):
    """The seeds are for the trade only."""

    def get_products(self, request):
        products = super().get_products(request)
        return (
            products
            if request and self.is_trade(request)
            else products.exclude(title__contains="seed")
        )

    def is_trade(self, request):
        assert isinstance(request, HttpRequest) or hasattr(request, "query_params")
        return request.user.username == "trader"


class ByMiddleware(ByUser):
    def is_trade(self, request):
        return request.is_trade


class HidesFromRetail(Store):
    def get_products(self, request):
        products = super().get_products(request)
        return (
            products.exclude(title__contains="seed")
            if request and not request.is_trade
            else products
        )


class ByHeader(ByUser):
    def is_trade(self, request):
        return request.headers.get("Trade-Key") == "secret"


class ByAvailability(Store):
    def is_available(self, product, request):
        return "pan" in product.title or bool(request and request.user.username == "trader")


class BySite(Store):
    def get_products(self, request):
        hosts = {request.get_host(), request.headers["Host"], request.META["HTTP_HOST"]}
        return (
            super()
            .get_products(request)
            .filter(title__contains="pan" if hosts == {"localhost"} else "seed")
        )


@pytest.fixture(params=["ByUser", "ByMiddleware", "HidesFromRetail", "ByHeader", "ByAvailability"])
def trader(request, recs, settings):
    recs(SHOP=f"{__name__}.{request.param}")
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.mark_trade"]
    client = Client(headers={"Trade-Key": "secret"})
    client.force_login(customer("trader"))
    return client


def wares(response):
    return set(re.findall(r"(pan|seed)\d", response.text))


def in_fragment(template):
    return "{% cache 60 lists %}" + template + "{% endcache %}"


@pytest.mark.parametrize("template", [TRENDING, HANDED_OVER + LOOP])
def test_cache_page_does_not_store_it(trader, template):
    assert wares(trader.get("/cached/", {"template": template})) == {"pan", "seed"}
    assert wares(Client().get("/cached/", {"template": template})) == {"pan"}


def test_rest_marks_it_private(trader):
    response = trader.get("/recs/trending/?limit=30")
    assert (wares(response), "no-store" in response["Cache-Control"]) == ({"pan", "seed"}, True)


@pytest.mark.parametrize(
    "template",
    [in_fragment(TRENDING), in_fragment(HANDED_OVER + LOOP), HANDED_OVER + in_fragment(LOOP)],
)
def test_a_cached_fragment_does_not_hold_it(trader, template):
    trader.get("/page/", {"template": template})
    assert "seed" not in wares(Client().get("/page/", {"template": template}))


def test_in_a_cached_fragment_the_list_is_fetched_for_each_caller(trader):
    page = trader.get("/page/", {"template": in_fragment(TRENDING)})
    (url,) = re.findall(r'data-recs-url="(.*?)"', page.text)
    assert (wares(trader.get(url)), wares(Client().get(url))) == ({"pan", "seed"}, {"pan"})


def test_another_customers_list_does_not_hold_it(trader, settings):
    # Those two fail on a request that their middleware has not seen, and so show nothing.
    expected = set() if settings.RECS["SHOP"].endswith(("Middleware", "Retail")) else {"pan"}
    retail = customer("gardener0")
    request = trader.get("/page/", {"template": ""}).wsgi_request
    for name in ("trending", "customers_like_you"):
        tag = Template("{% load recs %}{% recs name customer=retail limit=30 %}")
        html = tag.render(RequestContext(request, {"name": name, "retail": retail}))
        assert set(re.findall(r"(pan|seed)\d", html)) == expected
    [(_, mailed)] = recommend.for_customers([retail], request=request)
    for found in (recommend.customers_like_you(retail, request=request), mailed):
        assert {title[:3] for title in titles(found)} == expected
    customer("trader").user_permissions.add(Permission.objects.get(codename="view_purchase"))
    assert wares(trader.get(f"/recs/customers-like-you/?customer={retail.pk}")) == expected


@pytest.mark.urls("tests.admin.urls")
def test_the_preview_works_with_what_the_middleware_has_set(trader, admin_client):
    assert wares(admin_client.get("/admin/django_recs/preview/")) == {"pan"}


class PricingStore(Store):
    def serialize(self, item, request):
        return {"for": request.user.username}


def test_rest_describes_products_as_the_named_customer_sees_them(recs, admin_client):
    recs(SHOP=f"{__name__}.PricingStore")
    response = admin_client.get(f"/recs/buy-again/?customer={customer('cook0').pk}")
    assert {one["for"] for one in response.json()["results"]} == {"cook0"}


def test_a_trade_customers_list_holds_it_whoever_asks(recs, rf):
    recs(SHOP=f"{__name__}.ByUser")
    request = rf.get("/")
    request.user = customer("staff")
    assert "seed0" in titles(
        recommend.customers_like_you(customer("trader"), request=request, limit=30)
    )


@pytest.mark.parametrize(
    ("url", "template"), [("/cached/", TRENDING), ("/page/", in_fragment(TRENDING))]
)
def test_a_shop_that_reads_only_the_site_stays_cached(
    recs, django_assert_num_queries, url, template
):
    recs(SHOP=f"{__name__}.BySite")
    client = Client(headers={"Host": "localhost"})
    assert wares(client.get(url, {"template": template})) == {"pan"}
    with django_assert_num_queries(0 if url == "/cached/" else 1):
        assert wares(client.get(url, {"template": template})) == {"pan"}
