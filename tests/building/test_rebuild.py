import json
import time
from dataclasses import replace
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import transaction
from django.db.models import Sum
from django.db.models.functions import Length

from django_recs import recommend, scheduling
from django_recs.building import blocks, plan
from django_recs.building.rebuild import rebuild as rebuild_in
from django_recs.building.rows import RowsToCompute
from django_recs.building.writer import BuildWriter
from django_recs.models import Build, Part, Similarity, State
from django_recs.storage import manifest, parts
from django_recs.storage.manifest import Manifest
from tests.shopping import customer, order, product, rebuild, titles, two_tastes
from tests.store.models import Product

pytestmark = pytest.mark.django_db


def build(full=False, **options):
    return rebuild_in(plan.Mode.FULL if full else plan.Mode.ALWAYS, **options)


def live():
    return Manifest.loads(State.load().manifest)


def last_build():
    return Build.objects.latest("pk")


def lists():
    cook, pan = customer("cook0"), product("pan1")
    return [
        recommend.customers_like_you(cook, limit=30),
        recommend.also_bought(pan, limit=30),
        recommend.similar_products(pan, limit=30),
        recommend.similar_customers(cook),
    ]


def stored_bytes():
    return sum(model.objects.aggregate(n=Sum(Length("data")))["n"] for model in (Similarity, Part))


@pytest.fixture
def busy_shop(monkeypatch):
    """Large enough, as far as the plan knows, for routine builds."""
    monkeypatch.setattr(plan, "SMALL_SHOP", 0)
    two_tastes(customers=30)
    rebuild()


def test_a_build_has_one_row_for_each_subject_and_its_sizes(built):
    build = Build.objects.get()
    assert (build.status, build.purchases, build.customers, build.products) == ("live", 160, 20, 24)
    assert build.rows_written == Similarity.objects.count() == 44


def test_the_command_shows_progress_and_the_result():
    two_tastes()
    output = StringIO()
    call_command("recs_rebuild", stdout=output)
    assert "Finding neighbours" in output.getvalue()
    assert "is live: 160 purchases" in output.getvalue()


def test_the_same_data_built_twice_gives_the_same_lists(built):
    first = [titles(found) for found in lists()]
    rebuild(full=True)
    assert [titles(found) for found in lists()] == first


def test_twenty_full_rebuilds_keep_storage_flat(built):
    rebuild()
    size = stored_bytes()
    for _ in range(20):
        rebuild()
    assert stored_bytes() <= size * 1.05
    assert Build.objects.filter(status="live").count() == 1


def test_weights_are_learnt_again_only_when_stale(built):
    learnt_at = live().learnt_at
    order("cook0", "pan0")
    rebuild()
    assert live().learnt_at == learnt_at
    State.change(manifest=replace(live(), learnt_at=learnt_at - 15 * 86_400).dumps())
    rebuild()
    assert live().learnt_at > learnt_at


def test_if_due_builds_only_for_waiting_orders_an_old_build_or_new_settings(built, recs):
    def builds():
        before = last_build()
        rebuild(if_due=True)
        return last_build() != before

    assert not builds()
    scheduling.request_rebuild()
    assert builds()
    assert not builds()
    State.change(manifest=replace(live(), base_built_at=time.time() - 86_401).dumps())
    assert builds()
    recs(STRATEGY="svd")
    assert builds()


def test_a_build_in_another_format_is_not_served_but_replaced(built, monkeypatch):
    monkeypatch.setattr(manifest, "FORMAT", manifest.FORMAT + 1)
    State.change(manifest=State.load().manifest + " ")
    assert recommend.similar_customers(customer("cook0")) == []
    assert len(recommend.trending()) == 10
    rebuild(if_due=True)
    assert recommend.similar_customers(customer("cook0"))
    assert Similarity.objects.count() == 44


@pytest.mark.parametrize("asks_again", [False, True])
def test_a_request_for_a_full_build_is_met_once_and_at_once(busy_shop, asks_again):
    def meanwhile(stage):
        if stage == "Publishing":
            scheduling.request_rebuild(at_once=asks_again, full=asks_again)

    scheduling.request_rebuild(at_once=True, full=True)
    assert build(progress=meanwhile).full
    assert (scheduling.seconds_until_due() == 0) == asks_again
    assert build().full == asks_again


def stop_at(stage, error):
    def progress(reached):
        if reached.startswith(stage):
            raise error

    return progress


@pytest.mark.parametrize("stage", ["Reading the catalogue", "Publishing"])
@pytest.mark.parametrize("asked_by", ["the admin", "the command"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_build_is_owed_until_one_is_live(
    busy_shop, monkeypatch, logged_errors, stage, asked_by, killed
):
    if asked_by == "the admin":
        scheduling.request_rebuild(at_once=True, full=True)
    if killed:
        monkeypatch.setattr(BuildWriter, "fail", lambda self, error: None)
    for full in (asked_by == "the command", False):
        with pytest.raises(OSError, match="disk"):
            build(full=full, progress=stop_at(stage, OSError("disk")))

    assert build().full
    assert not build().full


def test_a_build_in_another_format_stays_until_the_next_is_live(built, logged_errors):
    old = live().build
    State.change(manifest=json.dumps({**json.loads(State.load().manifest), "format": 0}))

    with pytest.raises(OSError, match="disk"):
        build(progress=stop_at("Publishing", OSError("disk")))

    assert set(Similarity.objects.values_list("build", flat=True)) == {old}
    assert Part.objects.filter(build=old).exists()
    assert len(recommend.trending()) == 10


def test_a_block_that_two_workers_computed_is_stored_once(busy_shop, recs, monkeypatch):
    recs(WORKERS=2)
    compute, helped = RowsToCompute.compute, []

    def with_a_faster_helper(todo, block):
        if not helped:
            helped.append(block)
            blocks._store(last_build().pk, todo, block, transaction.atomic)
        return compute(todo, block)

    monkeypatch.setattr(RowsToCompute, "compute", with_a_faster_helper)
    done = build(full=True)
    assert done.rows_written == Similarity.objects.filter(build=done.pk).count() == 84


def test_the_embeddings_cover_only_the_products_that_have_sold():
    Product.objects.bulk_create(Product(title=f"unsold{n}") for n in range(50))
    two_tastes()
    rebuild()
    model = parts.load({"model": live().build})["model"]
    assert len(model["products.svd.items"]) == 24
