"""Anyone may post events and clicks, so no body is a server error and every caller is limited."""

import pytest
from django.test import Client

from django_recs.models import Interest
from tests.shopping import customer, product

pytestmark = pytest.mark.django_db

OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture(autouse=True)
def _results_on(recs):
    recs(RESULTS=True)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr("django_recs.api.access.EVENTS_PER_ADDRESS", 60)
    monkeypatch.setattr("django_recs.api.access.EVENTS_PER_PROXY", 200)


def post(endpoint, forwarded_for, visitor=None, **extra):
    key = product("pan").pk
    body = {"product": key, "kind": "view", "list": "trending", "id": key}
    headers = {**OWN_PAGE, "X-Forwarded-For": forwarded_for}
    if visitor is not None:
        headers["X-Recs-Visitor"] = f"visitor-{visitor:016}"
    return Client().post(f"/recs/{endpoint}/", body, headers=headers, **extra).status_code


@pytest.mark.parametrize("endpoint", ["events", "clicks", "beacon"])
def test_one_caller_is_limited_whatever_their_address(endpoint):
    assert [post(endpoint, f"192.0.2.{n}", 0) for n in range(122)] == [204] * 120 + [429] * 2
    assert post(endpoint, "192.0.2.1", 1) == 204


@pytest.mark.parametrize("has_addresses", [True, False])
def test_behind_a_proxy_honest_shoppers_are_all_kept(has_addresses):
    statuses = {post("events", f"192.0.2.{n}" * has_addresses, n) for n in range(200)}
    assert (statuses, Interest.objects.count()) == ({204}, 200)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("proxies", [None, 1])
def test_a_flood_through_a_proxy_is_stopped_and_others_are_not(settings, proxies):
    settings.REST_FRAMEWORK = {**settings.REST_FRAMEWORK, "NUM_PROXIES": proxies}
    statuses = [post("events", f"192.0.2.{n}, 198.51.100.1", n) for n in range(220)]
    assert statuses == [204] * 60 + [429] * 160
    assert post("events", "198.51.100.2", 999) == 204


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(("peer", "kept"), [("1.2.3.4", 60), ("10.0.0.1", 200), ("", 200)])
def test_a_flood_that_forges_everything_is_still_bounded(peer, kept):
    statuses = [post("events", f"192.0.2.{n}", n, REMOTE_ADDR=peer) for n in range(210)]
    assert (statuses.count(204), Interest.objects.count()) == (kept, kept)


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize("signed_in", [False, True])
@pytest.mark.parametrize("endpoint", ["events", "clicks"])
def test_a_strange_json_body_is_refused(endpoint, signed_in):
    client = Client(enforce_csrf_checks=True, headers={"X-CSRFToken": "a" * 32})
    client.cookies["csrftoken"] = "a" * 32
    if signed_in:
        client.force_login(customer("cook"))
    for value in (r'"\ud800"', r'["\udfff"]', *map(nested, (500, 900, 950, 100_000))):
        fields = (f'"{name}": {value}' for name in ("product", "kind", "list", "id"))
        for body in (value, "{" + ",".join(fields) + "}"):
            response = client.post(f"/recs/{endpoint}/", body, content_type="application/json")
            assert response.status_code == 400


# In UTF-7, these characters stand for half a surrogate pair.
@pytest.mark.parametrize("value", ["%ED%A0%80", "%2B2AA-", "%00"])
@pytest.mark.parametrize("charset", ["utf-8", "utf-7"])
def test_strange_text_in_a_form_or_a_query_is_no_server_error(client, value, charset):
    names = ("product", "kind", "id", "exclude", "category", "limit")
    kind = f"application/x-www-form-urlencoded; charset={charset}"
    for list_name in (value, "trending"):
        text = "&".join([f"list={list_name}", *(f"{name}={value}" for name in names)])
        for endpoint in ("events", "clicks", "beacon"):
            response = client.generic("POST", f"/recs/{endpoint}/", text, kind, headers=OWN_PAGE)
            assert response.status_code in (400, 404)
        for endpoint in ("also-bought", "fragment"):
            assert client.get(f"/recs/{endpoint}/?{text}", CONTENT_TYPE=kind).status_code == 400
