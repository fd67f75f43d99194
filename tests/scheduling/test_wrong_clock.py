"""Times that were stored while a clock was a year ahead hold nothing up once it is right again."""

import time
from contextlib import contextmanager

import pytest

from django_recs import jobs, recommend, scheduling
from django_recs.building import plan
from django_recs.building.lease import Busy, HeldLease
from django_recs.models import Build, Lease, State
from django_recs.scheduling import celery_runner, runners, schedule
from django_recs.storage.manifest import Manifest
from tests.shopping import order, rebuild

YEAR = 365 * 86_400


@contextmanager
def a_year_ahead():
    right = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: right() + YEAR)
        yield


@pytest.fixture
def sent(built, recs, monkeypatch):
    """The arguments of each message to the workers."""
    messages = []
    recs(RUNNER="celery", REBUILD_DELAY=0)
    monkeypatch.setattr(celery_runner, "send", lambda job, *args: messages.append(args))
    monkeypatch.setattr(runners, "in_background", lambda work: work())
    monkeypatch.setattr(runners, "other_threads_see_our_data", lambda: True)
    monkeypatch.setattr(schedule, "_next_nudge", {})
    return messages


@pytest.mark.parametrize("next_comes", [lambda: order("cook1", "seed2"), recommend.trending])
def test_the_next_order_or_list_brings_the_rebuild(sent, committed, next_comes):
    with a_year_ahead(), committed():
        order("cook0", "seed1")
    sent.clear()

    with committed():
        next_comes()

    [arguments] = sent
    assert jobs.rebuild_when_due(*arguments) is None
    assert Build.objects.get(status="live").purchases > 160
    assert scheduling.seconds_until_due() is None


def test_a_failure_is_tried_again(built):
    with a_year_ahead():
        schedule.record_failure()
    assert scheduling.seconds_until_due() == 0


def test_a_lease_is_free_again(built):
    Lease.change(owner="killed", expires_at=time.time() + YEAR)
    with HeldLease(), pytest.raises(Busy), HeldLease():
        pass


def test_a_build_counts_as_old(built, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_SHOP", 0)
    with a_year_ahead():
        rebuild()
    ahead = Manifest.loads(State.load().manifest)

    rebuild(if_due=True)

    live = Manifest.loads(State.load().manifest)
    assert live.base == live.build > ahead.build
    assert live.learnt_at <= time.time()
