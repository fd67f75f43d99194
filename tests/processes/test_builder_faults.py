"""Whatever happens to a builder, readers see whole builds, and the next rebuild cleans up."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes.servers import kill_group
from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

# The statement after which a builder is killed. All but the first three are in a transaction.
BEFORE_PUBLISHING = {
    "taking the lease": "UPDATE django_recs_lease SET owner",
    "syncing": "INSERT .*INTO django_recs_purchase",
    "reading": READING_CATALOGUE,
    "writing arrays": "INSERT INTO django_recs_part",
    "writing rows": "INSERT INTO django_recs_similarity",
    "publishing": "UPDATE django_recs_state SET manifest",
}
DELETING_OLD_BUILDS = "DELETE FROM django_recs_similarity"


@pytest.fixture(scope="module")
def running(new_shared_site):
    """Its orders in euros are a trend that changes the lists, and that tests turn on and off."""
    site = new_shared_site(recs={"RUNNER": "manual"})
    for n in range(2, 8):
        order = site.checkout(f"cook{n}", ["pan1", "seed1", "seed5"])
        site.shop.run("UPDATE store_order SET currency = 'EUR' WHERE id = %s", order)
    return site


@pytest.fixture
def site(running):
    count_the_trend(running, False)
    running.request("rebuild")
    running.forget_events()
    return running


def count_the_trend(site, counts=True):
    status = "paid" if counts else "cancelled"
    site.shop.run("UPDATE store_order SET status = %s WHERE currency = 'EUR'", status)


def assert_next_rebuild_cleans_up(site):
    previous = site.builds("live")
    site.let_time_pass(15)
    site.request("rebuild", full=1)

    assert site.is_built()
    assert not site.builds("running")
    assert not site.stored_builds() & set(site.builds("failed"))
    with_rows = site.ours.run("SELECT DISTINCT build FROM django_recs_similarity ORDER BY build")
    assert [build for (build,) in with_rows] == previous + site.builds("live")


@pytest.mark.vendor
@pytest.mark.parametrize("stage", BEFORE_PUBLISHING)
def test_a_builder_killed_before_publishing_leaves_the_old_lists(site, stage):
    live, lists = site.builds("live"), site.lists()
    count_the_trend(site)
    gate = site.gate(BEFORE_PUBLISHING[stage])
    builder = site.start_rebuild()
    gate.reached()
    assert site.lists() == lists

    kill_group(builder)

    assert (site.builds("live"), site.lists()) == (live, lists)
    assert_next_rebuild_cleans_up(site)
    assert site.lists() != lists
    assert not site.errors()


def test_a_builder_killed_while_deleting_old_builds_leaves_the_new_lists(site):
    site.request("rebuild", full=1)
    old_lists = site.lists()
    count_the_trend(site)
    gate = site.gate(DELETING_OLD_BUILDS)
    builder = site.start_rebuild()
    gate.reached()

    kill_group(builder)

    lists = site.lists()
    assert lists != old_lists
    assert_next_rebuild_cleans_up(site)
    assert site.lists() == lists


@pytest.mark.vendor
def test_a_builder_whose_lease_expired_cannot_publish_over_its_successor(site):
    gate = site.gate(READING_CATALOGUE)
    stalled = site.start_rebuild()
    gate.reached()
    # Just after a renewal has been committed, so that it is not stopped with a lock.
    renewal = site.gate("UPDATE django_recs_lease SET expires_at")
    renewal.reached()
    os.kill(stalled.pid, signal.SIGSTOP)
    gate.open()
    renewal.open()
    count_the_trend(site)
    site.let_time_pass(15)
    site.request("rebuild")
    live, lists, rows = site.builds("live"), site.lists(), site.rows()

    os.kill(stalled.pid, signal.SIGCONT)

    assert stalled.wait(60) == 1
    [failure] = site.events("failed")
    assert "another took its place" in failure["error"]
    assert (site.builds("live"), site.lists(), site.rows()) == (live, lists, rows)
    assert failure["build"] not in site.stored_builds()
    assert site.is_built()


def test_a_slow_builder_renews_its_lease_and_a_second_waits_its_turn(site):
    gate = site.gate(READING_CATALOGUE)
    first = site.start_rebuild()
    gate.reached()
    expiry = "SELECT expires_at FROM django_recs_lease"
    at_first = site.ours.value(expiry)
    second = site.start_rebuild()

    until(lambda: site.ours.value(expiry) > at_first)
    until(lambda: "Waiting for another rebuild" in (site.folder / "output").read_text())
    assert len(site.builds("running")) == 1
    gate.open()

    assert (first.wait(60), second.wait(60)) == (0, 0)
    assert [build["pid"] for build in site.events("finished")] == [first.pid, second.pid]


@pytest.mark.vendor
def test_readers_see_only_whole_builds(site):
    without_trend = site.lists()
    count_the_trend(site)
    site.request("rebuild")
    with_trend = site.lists()
    assert with_trend != without_trend

    seen = [with_trend]

    def toggle():
        for counts in (False, True) * 3:
            count_the_trend(site, counts)
            site.request("rebuild")
            until(lambda counts=counts: seen[-1] == (with_trend if counts else without_trend))

    with ThreadPoolExecutor(1) as pool:
        toggling = pool.submit(toggle)
        until(lambda: seen.append(site.lists()) or toggling.done())
        toggling.result()

    for name in with_trend:
        assert all(lists[name] in (with_trend[name], without_trend[name]) for lists in seen)
    assert not site.errors()
