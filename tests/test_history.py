"""What ``history.record`` stores for builds to learn from."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from django_recs import history
from django_recs.models import Build, Interest, Purchase
from tests.shopping import customer, product, rebuild

pytestmark = pytest.mark.django_db


def test_visitors_are_no_customers_of_a_build(built, client):
    for title in ("pan1", "pan2"):
        client.post("/recs/events/", {"product": product(title).pk, "kind": "view"})
    assert Interest.objects.count() == 2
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
