"""Visitors have an id of ours, and the shop's session is left alone."""

from datetime import timedelta

import pytest
from django.contrib.auth import login, logout
from django.contrib.sessions.models import Session
from django.http import HttpResponse
from django.test import Client
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import cache_page

from django_recs import history, recommend
from django_recs.models import Click, Interest, Participant
from django_recs.results.counting import flush
from tests.shopping import customer, product, rebuild, titles
from tests.store import urls
from tests.store.recs import Store

pytestmark = [pytest.mark.urls(__name__), pytest.mark.usefixtures("built")]

STOREFRONT = {"X-Recs-Visitor": "drawn-at-random-0123456789"}


def page(request, title):
    history.record(request.user, product(title), request=request)
    return HttpResponse()


def add_to_cart(request):
    request.session["cart"] = [product("seed1").pk]
    return HttpResponse()


def slow_page(request):
    """The shopper adds to their cart while this page, which has read the session, is being made."""
    request.session.get("cart")
    other_tab = Client()
    other_tab.cookies.load(request.COOKIES)
    other_tab.get("/add/")
    return page(request, "pan1")


urlpatterns = [
    *urls.urlpatterns,
    path("page/<title>/", page),
    path("cached/<title>/", cache_page(60)(page)),
    path("add/", add_to_cart),
    path("slow/", slow_page),
    path("sign-in/<name>/", lambda request, name: login(request, customer(name)) or HttpResponse()),
    path("sign-out/", lambda request: logout(request) or HttpResponse()),
]


def view(client, *names):
    for title in names:
        response = client.post("/recs/events/", {"product": product(title).pk, "kind": "view"})
        assert response.status_code == 204
    return response


def viewed(client):
    return [one["title"] for one in client.get("/recs/recently-viewed/").json()["results"]]


def test_a_view_in_flight_does_not_lose_the_cart(client):
    client.session.save()
    client.get("/slow/")
    assert client.session["cart"] == [product("seed1").pk]


def test_views_need_no_session_and_follow_the_cookie(client):
    cookie = view(client, "pan1").cookies["recs_visitor"]
    assert (cookie["httponly"], cookie["samesite"]) == (True, "Lax")
    assert viewed(client) == ["pan1"]
    view(client, "seed1", "pan2")
    assert viewed(client) == ["pan2", "seed1", "pan1"]
    assert viewed(Client()) == []
    assert not Session.objects.exists()
    (stored,) = set(Interest.objects.values_list("guest", flat=True))
    assert stored not in client.cookies["recs_visitor"].value
    assert Interest.objects.count() == 3


def test_no_cookie_is_set_until_something_is_recorded(client):
    assert not client.get("/recs/customers-like-you/").cookies


@pytest.mark.parametrize(
    "agent", ["Mozilla/5.0 (Android; CUBOT X30)", "Mozilla/5.0 (compatible; ExampleBot/2.1)"]
)
def test_a_client_without_cookies_leaves_no_rows(agent):
    responses = [view(Client(headers={"User-Agent": agent}), f"pan{n % 9}") for n in range(30)]
    assert not (Interest.objects.exists())
    assert not (Session.objects.exists())
    assert any(response.cookies for response in responses) == ("Bot" not in agent)


def test_no_cache_stores_the_cookie():
    first, second = (Client().get("/cached/pan1/") for _ in range(2))
    assert "no-store" in first["Cache-Control"]
    assert first.cookies["recs_visitor"].value != second.cookies["recs_visitor"].value


def test_a_storefront_names_its_visitor_in_a_header():
    for title in ("pan1", "seed1"):
        assert not view(Client(headers=STOREFRONT), title).cookies
    assert viewed(Client(headers=STOREFRONT)) == ["seed1", "pan1"]
    listed = Client(headers=STOREFRONT).get("/recs/customers-like-you/")
    assert "because_you_viewed" in {one["reason"] for one in listed.json()["results"]}
    assert "no-store" in listed["Cache-Control"]


@pytest.mark.parametrize("value", ["undefined", "x" * 65, "with a space in the middle"])
def test_a_wrong_header_is_refused_by_name(client, value):
    response = client.get("/recs/recently-viewed/", headers={"X-Recs-Visitor": value})
    assert (response.status_code, list(response.json())) == (400, ["X-Recs-Visitor"])


@pytest.mark.parametrize("value", ["short", "a" * 32 + ".forged", "é" * 20])
def test_a_damaged_cookie_is_a_new_visitor(client, value):
    client.cookies["recs_visitor"] = value
    view(client, "pan1")
    assert viewed(client) == ["pan1"]


@pytest.mark.parametrize("before", [["pan1"], ["pan1", "pan2"]])
def test_a_visit_goes_on_after_signing_in_and_ends_with_signing_out(client, before):
    view(client, *before)
    client.get("/sign-in/newcomer/")
    view(client, "seed1")
    assert viewed(client) == ["seed1", *before[::-1]]
    assert [row["product"] for row in history.export(customer("newcomer"))["interests"]] == [
        str(product("seed1").pk)
    ]
    client.get("/sign-out/")
    assert viewed(client) == []


@pytest.mark.vendor
@pytest.mark.parametrize("before", [["pan1"], ["pan1", "pan2"]])
def test_an_erasure_covers_what_was_viewed_before_signing_in(client, before):
    view(client, *before)
    client.get("/sign-in/newcomer/")
    history.forget(customer("newcomer"))
    assert viewed(client) == []


class AskingStore(Store):
    def may_track(self, request):
        return "consent" in request.COOKIES


@pytest.mark.parametrize("signed_in", [False, True])
def test_nothing_is_recorded_without_consent(recs, client, signed_in):
    recs(SHOP=f"{__name__}.AskingStore", RESULTS=True, HOLDOUT=0.1)
    if signed_in:
        client.force_login(customer("cook0"))
    view(client, "pan1", "pan2")
    client.get("/page/pan3/")
    client.get("/recs/customers-like-you/")
    client.post("/recs/clicks/", {"list": "trending", "id": product("pan1").pk})
    flush()
    assert "recs_visitor" not in client.cookies
    assert not (Interest.objects.exists())
    assert not (Click.objects.exists())
    assert not Participant.objects.exists()
    client.cookies["consent"] = "yes"
    view(client, "pan1")
    assert viewed(client) == ["pan1"]


class TestMadeUpVisitors:
    def visit(self, rf, number, *names, days_ago=0):
        request = rf.get("/", headers={"X-Recs-Visitor": f"visitor-{number:016}"})
        at = timezone.now() - timedelta(days=days_ago)
        history.record(None, [product(name) for name in names], request=request, at=at)

    def lists(self):
        rebuild()
        pan = product("pan1")
        return [
            [(str(one.item), one.reason) for one in found]
            for found in (
                recommend.trending(limit=30),
                recommend.similar_products(pan, limit=30),
                recommend.also_bought(pan, limit=30),
                recommend.customers_like_you(None, pan, limit=30),
            )
        ]

    @pytest.mark.parametrize(("other", "days"), [("pan7", 1), ("seed7", 1), ("seed7", 20)])
    def test_they_change_no_list(self, rf, other, days):
        before = self.lists()
        for number in range(20):
            self.visit(rf, number, "pan1", other, days_ago=number % days)
        assert self.lists() == before

    def test_fresh_cookies_change_no_list(self):
        before = self.lists()
        for _ in range(20):
            view(Client(), "pan1", "seed7")
        assert self.lists() == before

    def test_one_browser_is_not_three_people(self, client):
        before = self.lists()
        for step in ("/sign-in/browser/", "/sign-out/", "/sign-out/"):
            view(client, "pan1", "seed7")
            client.get(step)
        assert self.lists() == before

    def test_visitors_of_many_days_tell_which_like_product_is_nearest(self, rf):
        last = titles(recommend.similar_products(product("pan1"), limit=11))[-1]
        for number in range(10):
            self.visit(rf, number, "pan1", last, days_ago=number)
        assert self.lists()[1][0][0] == last
