from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from django_recs import history, recommend
from django_recs.models import State
from tests.shopping import customer, product, titles
from tests.store.models import Product

pytestmark = pytest.mark.usefixtures("built")


@pytest.mark.parametrize("has_build", [True, False])
def test_the_latest_view_comes_first_and_each_product_once(has_build):
    if not has_build:
        State.change(manifest="")
    cook = customer("cook0")
    for title in ("seed2", "pan1", "newer than the build", "seed2", "seed1"):
        history.record(cook, product(title))
    history.record(cook, product("seed5"), "cart")
    found = async_to_sync(recommend.arecently_viewed)(cook)
    assert titles(found) == ["seed1", "seed2", "newer than the build", "pan1"]
    assert {one.reason_text for one in found} == {"You looked at this"}
    assert recommend.recently_viewed(customer("cook1")) == []


def test_blocks_and_hiding_apply_but_pins_and_boosts_do_not(rule):
    cook = customer("cook0")
    for title in ("pan0", "pan1", "pan2", "pan3"):
        history.record(cook, product(title))
    Product.objects.filter(title="pan2").update(is_active=False)
    rule("block", product=product("pan1"))
    rule("boost", product=product("pan0"), factor=100)
    rule("pin", product=product("seed0"))
    assert titles(recommend.recently_viewed(cook)) == ["pan3", "pan0"]


def test_a_visitors_views_come_from_their_cookie_alone(client):
    for title in ("pan1", "seed1"):
        client.post("/recs/events/", {"product": product(title).pk, "kind": "view"})
    response = client.get("/recs/recently-viewed/")
    assert [one["title"] for one in response.json()["results"]] == ["seed1", "pan1"]
    assert "no-store" in response["Cache-Control"]
    client.cookies.clear()
    assert client.get("/recs/recently-viewed/").json() == {"results": []}


@pytest.mark.parametrize("name", ["cook0", None])
def test_views_that_are_passed_on_later_stand_by_their_time(rf, name):
    viewer, request = name and customer(name), rf.get("/")
    for title, hours in (("seed1", 2), ("seed2", 1), ("seed3", 3)):
        at = timezone.now() - timedelta(hours=hours)
        async_to_sync(history.arecord)(viewer, product(title), request=request, at=at)
    found = async_to_sync(recommend.arecently_viewed)(viewer, request=request)
    assert titles(found) == ["seed2", "seed1", "seed3"]
