"""From a checkout on a threaded web server, through Redis and a prefork worker, to a new build."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

HOUR = 3600


@pytest.fixture(scope="module")
def running(new_shared_site, shared_broker):
    """Its task class and its time limit would each refuse a rebuild."""
    celery = {"broker_url": shared_broker.url, "tenants": True, "task_time_limit": 0.01}
    celery["task_annotations"] = {"*": {"time_limit": 0.01}}
    site = new_shared_site(celery=celery)
    site.start_workers(concurrency=2)
    return site


@pytest.fixture
def site(running):
    until(running.is_built)
    until(lambda: len(running.events("task")) >= len(running.events("task begun")))
    running.forget_events()
    return running


def add_line_unnoticed(site):
    site.shop.run(
        "INSERT INTO store_orderline (order_id, product_id, quantity, amount) VALUES (1, 20, 1, 0)"
    )


def test_a_checkout_is_built_by_the_worker(site):
    before = site.lists()
    for customer in ("cook2", "cook3", "cook4", "cook5"):
        site.checkout(customer, ["pan1", "seed5"])
    until(site.is_built)

    assert "seed5" in site.lists()["with pan1"]
    assert site.lists() != before
    assert until(lambda: site.events("finished"))
    assert not site.json("process")["scipy"]
    assert not site.events("child")


def test_the_worker_builds_what_the_command_builds(site):
    site.checkout("gardener3")
    until(site.is_built)
    rows, lists, [build] = site.rows(), site.lists(), site.builds("live")

    assert site.manage("recs_rebuild", "--full")[0] == 0

    assert site.builds("live") != [build]
    assert (site.rows(), site.lists()) == (rows, lists)


def test_an_order_during_a_rebuild_causes_another(site):
    gate = site.gate(READING_CATALOGUE)
    site.checkout()
    gate.reached()
    site.checkout("cook1")
    gate.open()

    until(site.is_built)
    until(lambda: len(site.events("finished")) == 2)
    first, second = site.events("finished")
    assert second["purchases"] == first["purchases"] + 5


def test_an_order_during_the_commands_rebuild_is_built_by_the_worker(site):
    gate = site.gate(READING_CATALOGUE)
    command = site.start_rebuild()
    gate.reached()
    site.checkout()
    gate.open()

    assert command.wait(60) == 0
    until(site.is_built)


def test_a_runner_that_found_nothing_to_do_does_not_swallow_the_next_order(site):
    # As when a page nudges just as a build is published.
    site.script("from django_recs.scheduling import schedule; schedule.wake_runner()")
    until(lambda: site.events("task"))

    site.checkout()

    until(site.is_built, limit=30)


def test_the_public_task_takes_in_what_no_signal_told_of(site):
    add_line_unnoticed(site)

    site.request("delay")

    until(site.is_built)


def test_a_task_delivered_twice_to_two_processes_at_once_gives_one_build(site):
    add_line_unnoticed(site)
    gate = site.gate(READING_CATALOGUE)
    site.request("delay")
    builder = gate.reached()
    site.request("delay")
    until(lambda: [task for task in site.events("task") if task["pid"] != builder])
    assert len(site.builds("running")) == 1

    # The second keeps coming back until the lease is free, and then finds nothing new.
    second_look = site.gate("DELETE FROM django_recs_build")
    gate.open()
    second_look.reached()
    second_look.open()

    until(site.is_built)
    assert len(site.events("finished")) == 1
    assert not site.errors()


def test_a_killed_worker_leaves_the_old_lists_and_a_page_brings_the_new(site):
    live, lists = site.builds("live"), site.lists()
    gate = site.gate("INSERT INTO django_recs_similarity")
    site.checkout("gardener4", ["pan1", "pan2"])
    os.kill(gate.reached(), signal.SIGKILL)
    gate.open()
    assert (site.builds("live"), site.lists()) == (live, lists)

    site.let_time_pass(60)

    until(lambda: site.page() and site.is_built())


def test_a_burst_gives_one_message_and_one_rebuild_with_its_last_order(new_site, broker):
    site = new_site(celery={"broker_url": broker.url}, recs={"REBUILD_DELAY": HOUR})
    site.checkout()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(site.checkout, [f"cook{n % 10}" for n in range(20)]))
    until(lambda: broker.queued() and not site.json("process")["background_threads"])
    assert len(broker.queued()) == 1

    site.let_time_pass(HOUR)
    site.start_workers()

    until(site.is_built)
    assert len(until(lambda: site.events("finished"))) == 1


def test_the_worker_waits_out_the_delay_and_builds_unasked(new_site, broker):
    site = new_site(celery={"broker_url": broker.url}, recs={"REBUILD_DELAY": 2})
    site.start_workers()

    # The script has ended before its message could have been sent from a daemon thread.
    site.script("shopping.order('cook0', 'seed1', 'seed2')")

    until(site.is_built)
    assert until(lambda: site.events("finished"))
    assert not site.errors()


def test_eager_mode_still_enqueues_and_never_rebuilds_in_a_checkout(new_site, broker):
    site = new_site(celery={"broker_url": broker.url, "task_always_eager": True})
    live = site.builds("live")

    site.checkout()

    until(broker.queued)
    assert site.builds("live") == live
    assert not site.json("process")["scipy"]
    site.start_workers()
    until(site.is_built)


def test_eager_mode_with_a_broker_in_memory_uses_a_child_process(new_site):
    site = new_site(celery={"broker_url": "memory://", "task_always_eager": True})

    site.checkout()

    [build] = until(lambda: site.events("finished"))
    assert build["pid"] == site.events("child")[0]["pid"]


def test_a_broker_named_only_in_the_settings_is_used(new_site, broker):
    site = new_site()
    site.settings["CELERY_BROKER_URL"] = broker.url

    site.checkout()

    [message] = until(broker.queued)
    assert b"django_recs.tasks.rebuild_when_due" in message


def test_an_app_made_late_on_another_thread_is_found(new_site, broker):
    site = new_site()

    site.script(
        "import celery, threading\n"
        "celery.current_app.main\n"
        "apps = []\n"
        f"make = lambda: apps.append(celery.Celery('late', broker={broker.url!r}))\n"
        "thread = threading.Thread(target=make); thread.start(); thread.join()\n"
        "shopping.order('cook0', 'seed1')"
    )

    assert len(broker.queued()) == 1
