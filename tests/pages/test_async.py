"""Async views, through the ASGI handler that a server would call."""

import asyncio
import json
from urllib.parse import urlsplit

import pytest
from asgiref.sync import sync_to_async
from asgiref.testing import ApplicationCommunicator
from django.core.exceptions import SynchronousOnlyOperation
from django.core.handlers.asgi import ASGIHandler
from django.db import transaction
from django.http import HttpResponse, JsonResponse
from django.template import RequestContext, Template
from django.test import Client
from django.urls import include, path

from django_recs import history, recommend
from django_recs.models import Purchase
from tests import shopping
from tests.shopping import customer, product, titles
from tests.store.models import Order, OrderLine, Product

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.urls(__name__)]

COOK0_LACKS = {"pan0", "pan3", "pan6", "pan9"}
PERSONAL = ("customers_like_you", "buy_again", "categories", "similar_customers")
ABOUT_A_PRODUCT = ("also_bought", "similar_products")
TEMPLATES = {
    "recs": '{% recs "customers_like_you" limit=4 %}',
    "get_recs": '{% get_recs "customers_like_you" limit=4 as items %}'
    "{% for one in items %}<a>{{ one.item }}</a>{% endfor %}",
}


def arguments(name, user, pan):
    return [user] if name in PERSONAL else [pan] if name in ABOUT_A_PRODUCT else []


async def awaited(request, name):
    given = arguments(name, await request.auser(), await Product.objects.aget(title="pan1"))
    found = await getattr(recommend, f"a{name}")(*given, request=request)
    return JsonResponse({"titles": titles(found)})


async def called(request, name):
    given = arguments(name, await request.auser(), await Product.objects.aget(title="pan1"))
    with pytest.raises(SynchronousOnlyOperation):
        getattr(recommend, name)(*given)
    return await awaited(request, name)


async def page(request, tag):
    return HttpResponse(
        Template("{% load recs %}" + TEMPLATES[tag]).render(RequestContext(request))
    )


async def checkout(request, how):
    user, pan = await request.auser(), await Product.objects.aget(title="pan0")
    if how == "atomic":
        await sync_to_async(transaction.atomic(shopping.order))(user.username, "pan0")
    else:
        order = await Order.objects.acreate(user=user)
        await OrderLine.objects.abulk_create([OrderLine(order=order, product=pan)])
    if how == "announced":
        await sync_to_async(history.sync_orders)(Order.objects.filter(user=user))
    return HttpResponse()


async def account(request):
    await history.arecord(request.user, await Product.objects.aget(title="seed0"), "view")
    held = await sync_to_async(history.export)(request.user)
    await sync_to_async(history.forget)(request.user)
    return JsonResponse(held)


urlpatterns = [
    path("awaited/<name>/", awaited),
    path("called/<name>/", called),
    path("page/<tag>/", page),
    path("checkout/<how>/", checkout),
    path("account/", account),
    path("recs/", include("django_recs.urls")),
]


def cookie_of(name):
    client = Client()
    client.force_login(customer(name))
    return f"sessionid={client.cookies['sessionid'].value}"


async def send(url, cookie=""):
    parts = urlsplit(url)
    scope = {
        "type": "http",
        "method": "GET",
        "path": parts.path,
        "query_string": parts.query.encode(),
        "headers": [(b"host", b"testserver"), (b"cookie", cookie.encode())],
    }
    server = ApplicationCommunicator(ASGIHandler(), scope)
    await server.send_input({"type": "http.request"})
    start, body = await server.receive_output(60), await server.receive_output(60)
    await server.wait(60)
    assert start["status"] == 200, body
    headers = {name.decode(): value.decode() for name, value in start["headers"]}
    return body.get("body", b"").decode(), headers


def get(url, caller):
    return asyncio.run(send(url, cookie_of(caller)))


def is_private(headers):
    return "no-store" in headers.get("Cache-Control", "")


@pytest.mark.parametrize("way", ["awaited", "called"])
def test_each_list_is_what_a_sync_view_gets(built, way):
    for name in (*PERSONAL, *ABOUT_A_PRODUCT, "trending"):
        expected = getattr(recommend, name)(*arguments(name, customer("cook0"), product("pan1")))
        body, headers = get(f"/{way}/{name}/", "cook0")
        assert json.loads(body)["titles"] == titles(expected) != []
        assert is_private(headers) == (name in PERSONAL)


@pytest.mark.parametrize("tag", TEMPLATES)
def test_a_tag_renders_on_the_event_loop(built, tag):
    body, headers = get(f"/page/{tag}/", "cook0")
    assert all(f">{title}</a>" in body for title in COOK0_LACKS)
    assert is_private(headers)


def test_rest_knows_the_caller(built):
    body, headers = get("/recs/customers-like-you/?limit=4", "cook0")
    assert {result["title"] for result in json.loads(body)["results"]} == COOK0_LACKS
    assert is_private(headers)


def test_requests_at_the_same_time_share_nothing(built):
    cook, gardener = cookie_of("cook0"), cookie_of("gardener0")

    async def together():
        return await asyncio.gather(
            send("/awaited/buy_again/", cook),
            send("/awaited/trending/", cook),
            send("/awaited/buy_again/", gardener),
        )

    (cooks, _), (_, public_headers), (gardeners, _) = asyncio.run(together())
    assert {title[:3] for title in json.loads(cooks)["titles"]} == {"pan"}
    assert {title[:4] for title in json.loads(gardeners)["titles"]} == {"seed"}
    assert not is_private(public_headers)


@pytest.mark.parametrize("how", ["autocommit", "atomic", "announced"])
def test_a_checkout_changes_the_next_list(built, how):
    get(f"/checkout/{how}/", "cook0")
    found = json.loads(get("/awaited/customers_like_you/", "cook0")[0])["titles"]
    assert set(found[:3]) == COOK0_LACKS - {"pan0"}
    assert "pan0" not in found


def test_history_can_be_recorded_exported_and_forgotten(built):
    held = json.loads(get("/account/", "cook0")[0])
    assert (len(held["purchases"]), len(held["interests"])) == (8, 1)
    assert not Purchase.objects.filter(customer=customer("cook0").pk).exists()
