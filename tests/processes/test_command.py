"""What cron and monitoring see of ``recs_rebuild``: exit codes, output and signals."""

import pytest

from tests.processes.sites import READING_CATALOGUE


@pytest.fixture
def site(new_site):
    return new_site(recs={"RUNNER": "manual"})


def test_success_exits_with_zero_and_sends_build_finished(site):
    exit_code, output = site.manage("recs_rebuild")

    assert exit_code == 0
    assert "Publishing..." in output
    [signal] = site.events("finished")
    assert ([signal["build"]], signal["status"]) == (site.builds("live"), "live")
    assert not site.events("failed")


def test_failure_exits_with_one_and_sends_build_failed(site):
    live = site.builds("live")
    site.break_shop("get_lines")

    exit_code, output = site.manage("recs_rebuild")

    assert exit_code == 1
    assert "The rebuild failed: A bug in get_lines." in output
    [signal] = site.events("failed")
    assert ([signal["build"]], signal["status"]) == (site.builds("failed"), "failed")
    assert signal["error"] == "A bug in get_lines."
    assert site.builds("live") == live
    assert not site.events("finished")


def test_missing_tables_exit_with_one_and_no_traceback(site):
    with site.ours.our_tables_missing():
        exit_code, output = site.manage("recs_rebuild", "--if-due")

    assert exit_code == 1
    assert "The rebuild failed" in output
    assert "Traceback" not in output


def test_if_due_builds_only_for_waiting_orders_or_an_old_build(site):
    assert site.manage("recs_rebuild", "--if-due") == (0, "No rebuild is due.\n")

    site.checkout()
    assert site.manage("recs_rebuild", "--if-due")[0] == 0
    assert site.is_built()
    assert len(site.events("finished")) == 1

    site.settings["RECS"]["MAX_AGE"] = 0.001
    assert site.manage("recs_rebuild", "--if-due")[0] == 0
    assert len(site.events("finished")) == 2
    assert not site.events("child")


def test_if_due_does_not_queue_behind_a_running_rebuild(site):
    site.settings["RECS"]["MAX_AGE"] = 0.001
    gate = site.gate(READING_CATALOGUE)
    site.start_rebuild()
    gate.reached()

    assert site.manage("recs_rebuild", "--if-due") == (0, "Another rebuild is running.\n")
