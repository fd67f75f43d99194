"""Every shape under routine builds, which read only what has changed."""

import pytest

from django_recs import history, recommend, scheduling
from django_recs.building import rebuild
from django_recs.models import Build
from tests.real_shops import run, synced, titles


@pytest.fixture(autouse=True)
def _always_routine(monkeypatch):
    monkeypatch.setattr(rebuild, "SMALL_SHOP", 0)
    monkeypatch.setattr(rebuild, "MAX_DRIFT", 1)


def routine():
    scheduling.request_rebuild()
    run("recs_rebuild", "--if-due")
    build = Build.objects.latest("pk")
    assert (build.status, build.full) == ("live", False)
    return build


def test_new_orders_and_erasures_are_worked_in(built, till, committed):
    with committed():
        till.order("bo", "ladle", "pan")
    # Unannounced, as if by SQL: the build has to find it.
    till.order("cy", "ladle", "pan")
    till.order(None, "ladle", "pan")
    assert routine().purchases == 55
    bo, cy, ladle = till.customer("bo"), till.customer("cy"), till.product("ladle")
    assert titles(recommend.also_bought(ladle))[0] == "pan"
    assert recommend.similar_customers(bo)[0].item == cy
    assert synced() == "Synced 0 orders; 55 lines count."

    with committed():
        history.forget(cy)
    routine()
    assert recommend.buy_again(cy) == []
    assert cy not in [one.item for one in recommend.similar_customers(bo)]
    assert synced() == "Synced 0 orders; 55 lines count."
