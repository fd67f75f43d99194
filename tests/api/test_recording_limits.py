"""Anyone may post events and clicks, so no body is a server error and every caller is limited."""

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from tests.shopping import customer, product

pytestmark = pytest.mark.django_db

OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture(autouse=True)
def _results_on(recs):
    recs(RESULTS=True)


def post(endpoint, forwarded_for, **extra):
    key = product("pan").pk
    body = {"product": key, "kind": "view", "list": "trending", "id": key}
    headers = {**OWN_PAGE, "X-Forwarded-For": forwarded_for}
    return Client().post(f"/recs/{endpoint}/", body, headers=headers, **extra).status_code


@pytest.mark.parametrize("endpoint", ["events", "clicks", "beacon"])
def test_a_forged_forwarded_header_does_not_lift_the_limit(endpoint):
    assert [post(endpoint, f"192.0.2.{n}") for n in range(122)] == [204] * 120 + [429] * 2
    assert Session.objects.count() <= 120
    assert post(endpoint, "192.0.2.1", REMOTE_ADDR="198.51.100.1") == 204


def test_behind_a_declared_proxy_visitors_are_told_apart(settings):
    settings.REST_FRAMEWORK = {**settings.REST_FRAMEWORK, "NUM_PROXIES": 1}
    statuses = [post("beacon", f"192.0.2.{n}, 198.51.100.1") for n in range(121)]
    assert statuses == [204] * 120 + [429]
    assert post("beacon", "198.51.100.2") == 204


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
