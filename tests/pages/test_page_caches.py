"""One customer's list never reaches another, even where the shop forgot ``defer=True``."""

import re
import time
from urllib.parse import urlencode

import pytest
from django.test import Client

from tests.shopping import customer
from tests.store.recs import Store

pytestmark = [pytest.mark.urls("tests.pages.pages"), pytest.mark.usefixtures("built")]

OWN = '{% recs "buy_again" %}'
LOOP = "{% for r in items %}{{ r.item }} {% endfor %}"


def client_of(name):
    client = Client()
    client.force_login(customer(name))
    return client


def wares(response):
    return set(re.findall(r"(pan|seed)\d", response.content.decode()))


def in_fragment(template):
    return "{% cache 60 lists %}" + template + "{% endcache %}"


@pytest.mark.parametrize("url", ["/cached/", "/cached-python/"])
def test_cache_page_does_not_store_a_personal_page(url):
    assert wares(client_of("cook0").get(url, {"template": OWN})) == {"pan"}
    assert wares(client_of("gardener0").get(url, {"template": OWN})) == {"seed"}
    assert wares(Client().get(url, {"template": OWN})) == set()


@pytest.mark.parametrize("outermost", [True, False])
def test_the_site_wide_cache_does_not_store_a_personal_page(settings, outermost):
    update = ["django.middleware.cache.UpdateCacheMiddleware"]
    fetch = ["django.middleware.cache.FetchFromCacheMiddleware"]
    usual = settings.MIDDLEWARE
    settings.MIDDLEWARE = update + usual + fetch if outermost else usual + update + fetch
    assert wares(client_of("cook0").get("/page/", {"template": OWN})) == {"pan"}
    assert wares(client_of("gardener0").get("/page/", {"template": OWN})) == {"seed"}


def test_a_page_without_a_personal_list_is_still_stored(django_assert_num_queries):
    parameters = {"template": '{% recs "trending" %}{% recs "buy_again" defer=True %}'}
    first = client_of("cook0").get("/cached/", parameters)
    with django_assert_num_queries(0):
        assert Client().get("/cached/", parameters).content == first.content


def test_a_shared_proxy_is_told_not_to_store_it():
    header = client_of("cook0").get("/public/", {"template": OWN})["Cache-Control"]
    assert {"private", "no-store"} <= set(header.split(", "))
    assert "public" not in header
    assert "s-maxage" not in header


@pytest.mark.parametrize("body", [OWN, '{% include "own.html" %}'])
def test_inside_a_cached_fragment_the_list_defers_itself(body, settings, tmp_path):
    (tmp_path / "own.html").write_text("{% load recs %}" + OWN)
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    for name, own in (("cook0", "pan"), ("gardener0", "seed")):
        client = client_of(name)
        response = client.get("/page/", {"template": in_fragment(body)})
        assert b"<li " not in response.content
        (url,) = re.findall('data-recs-url="([^"]+)"', response.content.decode())
        fragment = client.get(url)
        assert wares(fragment) == {own}
        assert "no-store" in fragment["Cache-Control"]


@pytest.mark.parametrize(
    "template",
    [
        in_fragment('{% get_recs "customers_like_you" as items %}' + LOOP),
        '{% get_recs "customers_like_you" as items %}' + in_fragment(LOOP),
        '{% get_recs "customers_like_you" as all %}{% with items=all|slice:":4" %}'
        + in_fragment(LOOP)
        + "{% endwith %}",
    ],
)
def test_where_it_cannot_defer_it_is_the_visitors_list(template):
    stored = client_of("cook0").get("/page/", {"template": template}).content
    uncached = template.replace("cache 60 lists", "if 1").replace("endcache", "endif")
    assert stored == Client().get("/page/", {"template": uncached}).content
    assert stored != client_of("cook0").get("/page/", {"template": uncached}).content


def test_without_our_urls_a_deferred_list_is_the_visitors(rf, settings):
    from django.template import RequestContext, Template

    settings.ROOT_URLCONF = type("NoRecsUrls", (), {"urlpatterns": []})
    request = rf.get("/")
    request.user = customer("cook0")
    template = Template('{% load recs %}{% recs "customers_like_you" defer=True %}')
    html = template.render(RequestContext(request))
    assert html.count("Selling now</small>") == 10


@pytest.mark.django_db(transaction=True)
def test_deferred_lists_load_under_a_strict_content_security_policy(live_server, page, settings):
    cookie = client_of("cook0").cookies[settings.SESSION_COOKIE_NAME]
    page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    template = '{% recs "buy_again" defer=True %}{% recs "categories" defer=True %}'
    page.goto(f"{live_server.url}/strict/?{urlencode({'template': template})}")
    page.wait_for_selector(".recs-buy_again")
    page.wait_for_selector(".recs-categories")
    assert page.locator(".recs-buy_again a").count() == 8
    assert [text for text in complaints if "favicon" not in text and "404" not in text] == []


@pytest.mark.django_db(transaction=True)
def test_the_back_button_does_not_show_the_earlier_customers_list(live_server, page):
    query = urlencode({"template": '{% recs "buy_again" defer=True %}'})
    page.goto(f"{live_server.url}/sign-in/cook0/")
    page.goto(f"{live_server.url}/page/?{query}")
    page.wait_for_selector("text=pan1")
    page.evaluate("addEventListener('pageshow', () => window.restored = document.body.innerText)")
    page.goto(f"{live_server.url}/sign-in/gardener0/")
    page.evaluate("history.back()")
    # Playwright loses track of a restored page, so the browser is asked directly.
    browser = page.context.new_cdp_session(page)
    state = {"expression": "[window.restored, document.body.innerText]", "returnByValue": True}
    for _ in range(100):
        restored, now = browser.send("Runtime.evaluate", state)["result"]["value"]
        if "seed1" in now:
            break
        time.sleep(0.1)
    assert restored == ""
    assert "seed1" in now
    assert "pan" not in now


def test_a_card_cached_by_its_product_keeps_no_personal_reason():
    card = "{% cache 60 card r.item.pk %}{{ r.reason_text }}|{% endcache %}"
    template = '{% get_recs "buy_again" as items %}{% for r in items %}' + card + "{% endfor %}"
    assert client_of("cook0").get("/page/", {"template": template}).content == b"Recommended|" * 8


class MembersStore(Store):
    def get_products(self, request):
        products = super().get_products(request)
        return products if request.user.is_authenticated else products.filter(title__regex="^seed")


def test_the_visitors_list_in_a_cached_fragment_holds_only_what_visitors_may_see(recs):
    recs(SHOP=f"{__name__}.MembersStore")
    template = in_fragment('{% get_recs "customers_like_you" as items %}' + LOOP)
    assert wares(client_of("cook0").get("/page/", {"template": template})) == {"seed"}
