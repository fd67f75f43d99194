"""What ``history.record`` stores for builds to learn from."""

from datetime import datetime, timedelta

import pytest
from django.contrib.auth import login
from django.contrib.sessions.backends.cache import SessionStore
from django.utils import timezone

from django_recs import history
from django_recs.models import Build, Interest, Purchase
from tests.shopping import customer, product, rebuild

pytestmark = pytest.mark.django_db


@pytest.fixture
def visitor(rf):
    def new(**headers):
        request = rf.get("/", headers=headers)
        request.session = SessionStore()
        return request

    return new


def browse(request, *titles):
    for title in titles:
        history.record(None, product(title), request=request)


def tokens():
    return list(Interest.objects.order_by("pk").values_list("guest", flat=True))


def test_each_visit_is_stored_under_a_token_of_its_own(visitor):
    browse(visitor(), "tea", "jam", "tea")
    browse(visitor(), "tea", "jam")
    first, *_, second = tokens()
    assert tokens() == [first] * 3 + [second] * 2
    assert first != second
    assert not Interest.objects.exclude(customer="").exists()


def test_a_client_without_cookies_and_a_declared_crawler_store_nothing(visitor):
    for title in ("tea", "jam", "tea"):
        browse(visitor(), title, title)
    browse(visitor(user_agent="Mozilla/5.0 (compatible; ExampleBot/2.1)"), "tea", "jam")
    assert tokens() == []


def test_signing_in_leaves_no_token_beside_the_account(visitor):
    browse(request := visitor(), "tea", "jam")
    assert tokens()[0] in request.session.values()
    login(request, customer("c"))
    assert tokens()[0] not in request.session.values()


def test_visitors_are_no_customers_of_a_build(built, visitor):
    browse(visitor(), "pan1", "pan2")
    history.record(customer("browser"), product("pan1"))
    rebuild()
    build = Build.objects.get(status="live")
    assert (build.purchases, build.customers, build.rows_written) == (160, 20, 44)


@pytest.mark.parametrize(("kind", "model"), [("view", Interest), ("purchase", Purchase)])
class TestAt:
    def test_it_dates_the_event(self, kind, model):
        at = timezone.now() - timedelta(days=3)
        history.record(customer("c"), product("tea"), kind, at=at)
        assert model.objects.get().timestamp == int(at.timestamp())

    def test_it_needs_a_time_zone(self, kind, model):
        with pytest.raises(ValueError, match="time zone"):
            history.record(customer("c"), product("tea"), kind, at=datetime(2026, 1, 1))

    def test_it_brings_back_nothing_from_before_an_erasure(self, kind, model):
        history.forget(customer("c"))
        history.record(customer("c"), product("tea"), kind, at=timezone.now() - timedelta(hours=1))
        assert not model.objects.exists()
