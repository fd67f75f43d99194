"""Ids are drawn at the insert, so a row may appear after a build has read those above it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection, connections, transaction
from django.utils import timezone

from django_recs import history, recommend
from django_recs.models import Purchase
from tests.shopping import (
    browse,
    customer,
    order,
    product,
    rebuild,
    routine_rebuild,
    titles,
    two_tastes,
)
from tests.store.models import Order, OrderLine

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer at a time."),
]


@contextmanager
def committed_at_the_end(work):
    """Another connection does the work now, and commits when the block is over."""
    done, may_commit = threading.Event(), threading.Event()

    def run():
        try:
            with transaction.atomic():
                work()
                done.set()
                may_commit.wait(60)
        finally:
            done.set()
            connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        done.wait(60)
        try:
            yield
        finally:
            may_commit.set()
        future.result()


def old_lines_with_no_signal():
    long_ago = timezone.now() - timedelta(days=100)
    users = [customer("slow1"), customer("slow2")]
    orders = Order.objects.bulk_create(Order(user=user, placed_at=long_ago) for user in users)
    OrderLine.objects.bulk_create(OrderLine(order=o, product=product("heater")) for o in orders)


def recorded_purchases():
    for name in ("slow1", "slow2"):
        history.record(customer(name), product("heater"), kind="purchase")


@pytest.mark.parametrize("work", [old_lines_with_no_signal, recorded_purchases])
@pytest.mark.parametrize("overtaken_by", ["routine builds", "a full build"])
def test_the_next_routine_build_takes_them_in_once(work, overtaken_by):
    two_tastes()
    browse()
    product("heater")
    rebuild()

    with committed_at_the_end(work):
        order("cook0", "pan0")
        rebuild(full=overtaken_by == "a full build", if_due=True)
        order("cook1", "pan0")
        assert routine_rebuild().purchases == 162

    for _ in range(2):
        assert routine_rebuild().purchases == Purchase.objects.count() == 164
    assert "heater" in titles(recommend.trending(limit=100))
    assert titles(recommend.similar_customers(customer("slow1"))) == ["slow2"]
