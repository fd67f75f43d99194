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
# The option of ``recs_rebuild`` for each kind of build.
OPTIONS = {"full": "--full", "routine": "--if-due"}

both_kinds = pytest.mark.parametrize("kind", OPTIONS)


@pytest.fixture(scope="module")
def running(new_shared_site):
    """Its orders in euros are a trend that changes the lists, and that tests turn on and off."""
    site = new_shared_site(recs={"RUNNER": "manual"})
    for n in range(2, 8):
        order = site.checkout(f"cook{n}", ["pan1", "seed1", "seed5"])
        site.shop.run("UPDATE store_order SET currency = 'EUR' WHERE id = %s", order)
    site.outgrow_full_builds()
    return site


@pytest.fixture
def site(running):
    count_the_trend(running, False)
    running.request("rebuild", full=1)
    running.forget_events()
    return running


def count_the_trend(site, counts=True):
    status = "paid" if counts else "cancelled"
    site.shop.run("UPDATE store_order SET status = %s WHERE currency = 'EUR'", status)
    site.ours.run("UPDATE django_recs_state SET requested = requested + 1, due_at = 1")


def rebuild(site, kind):
    site.request("rebuild", **{"full" if kind == "full" else "if_due": 1})
    assert site.is_full() == (kind == "full")


def assert_next_rebuild_cleans_up(site, full):
    previous = site.builds("live")
    site.let_time_pass(15)
    site.request("rebuild")

    assert site.is_built()
    assert site.is_full() == full
    assert not site.builds("running")
    assert not site.stored_builds() & set(site.builds("failed"))
    assert min(site.ours.run("SELECT build FROM django_recs_similarity")) == tuple(previous)


@pytest.mark.vendor
@both_kinds
@pytest.mark.parametrize("stage", BEFORE_PUBLISHING)
def test_a_builder_killed_before_publishing_leaves_the_old_lists(site, stage, kind):
    live, lists = site.builds("live"), site.lists()
    count_the_trend(site)
    gate = site.gate(BEFORE_PUBLISHING[stage])
    builder = site.start_rebuild(OPTIONS[kind])
    gate.reached()
    assert site.lists() == lists

    kill_group(builder)

    assert (site.builds("live"), site.lists()) == (live, lists)
    # A full build is owed from the moment that it is recorded.
    assert_next_rebuild_cleans_up(site, full=kind == "full" and stage != "taking the lease")
    assert site.lists() != lists
    assert not site.errors()


def test_a_builder_killed_while_deleting_old_builds_leaves_the_new_lists(site):
    old_lists = site.lists()
    count_the_trend(site)
    gate = site.gate(DELETING_OLD_BUILDS)
    builder = site.start_rebuild("--full")
    gate.reached()

    kill_group(builder)

    lists = site.lists()
    assert lists != old_lists
    assert_next_rebuild_cleans_up(site, full=False)
    assert site.lists() == lists


@pytest.mark.vendor
def test_an_erasure_is_finished_after_a_routine_builder_was_killed_while_deleting(site):
    key = site.shop.value("SELECT id FROM auth_user WHERE username = 'gardener9'")
    naming = "SELECT id FROM django_recs_similarity WHERE neighbours LIKE %s", f'%"{key}"%'
    site.request("delete_customers", name="gardener9")
    gate = site.gate(DELETING_OLD_BUILDS)
    builder = site.start_rebuild("--if-due")
    gate.reached()

    kill_group(builder)

    assert site.ours.run(*naming)
    assert not site.is_full()
    site.let_time_pass(15)
    site.request("rebuild", if_due=1)
    assert not site.is_full()
    assert not site.ours.run(*naming)
    assert site.is_built()


@pytest.mark.vendor
@both_kinds
def test_a_builder_whose_lease_expired_cannot_publish_over_its_successor(site, kind):
    count_the_trend(site, False)
    gate = site.gate(READING_CATALOGUE)
    stalled = site.start_rebuild(OPTIONS[kind])
    gate.reached()
    # Just after a renewal has been committed, so that it is not stopped with a lock.
    renewal = site.gate("UPDATE django_recs_lease SET expires_at")
    renewal.reached()
    os.kill(stalled.pid, signal.SIGSTOP)
    gate.open()
    renewal.open()
    count_the_trend(site)
    site.let_time_pass(15)
    rebuild(site, kind)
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
@both_kinds
def test_readers_see_only_whole_builds(site, kind):
    published = [site.lists()]
    seen = published.copy()

    def toggle():
        for counts in (True, False) * 3:
            count_the_trend(site, counts)
            rebuild(site, kind)
            published.append(site.lists())
            assert published[-1] != published[-2]
            until(lambda: seen[-1] == published[-1])

    with ThreadPoolExecutor(1) as pool:
        toggling = pool.submit(toggle)
        until(lambda: seen.append(site.lists()) or toggling.done())
        toggling.result()

    for name in published[0]:
        whole = [lists[name] for lists in published]
        assert all(lists[name] in whole for lists in seen)
    assert not site.errors()
