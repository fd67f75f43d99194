"""With no broker, rebuilds run in a child process."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.processes.servers import is_running
from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

# Waits for the threads that would start a child, then asks the system whether there is one.
EXPECT_NO_CHILD = """
import os, threading
shopping.order("cook0", "seed1")
for thread in threading.enumerate():
    if thread.name == "django_recs":
        thread.join()
from django_recs.models import State
assert State.load().due_at and not State.load().woken_at
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    print("No child.")
"""


def children_have_ended(site):
    return not any(is_running(child["pid"]) for child in site.events("child"))


def is_collected(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_one_child_builds_a_checkout_and_one_during_its_rebuild_and_ends(new_site):
    site = new_site()
    gate = site.gate(READING_CATALOGUE)
    site.checkout()
    child = gate.reached()
    site.checkout("cook1")
    gate.open()

    until(site.is_built)
    until(lambda: is_collected(child))
    assert [build["pid"] for build in site.events("finished")] == [child, child]
    assert not site.json("process")["scipy"]
    assert not site.errors()


def test_a_killed_child_is_reported_and_replaced(new_site):
    site = new_site()
    gate = site.gate(READING_CATALOGUE)
    site.checkout()
    os.kill(gate.reached(), signal.SIGKILL)
    until(lambda: site.logged("ended with -9"))

    site.let_time_pass(15)

    until(lambda: site.page() and site.is_built())


def test_a_long_rebuild_does_not_collect_waiting_children(new_site):
    site = new_site()
    gate = site.gate(READING_CATALOGUE)
    site.start_rebuild()
    gate.reached()

    def wakes_a_runner():
        """As the admin's button does. A runner that says just then that it waits prevents it."""
        woken_at = site.state("woken_at")
        site.ours.run("UPDATE django_recs_state SET wake_after = 0")
        site.checkout()
        return site.state("woken_at") != woken_at

    for number in (1, 2):
        until(wakes_a_runner)
        until(lambda number=number: len(site.events("child")) == number)

    older, newer = (child["pid"] for child in site.events("child"))
    until(lambda: not is_running(older))
    assert is_running(newer)
    gate.open()
    until(site.is_built)
    until(lambda: children_have_ended(site))


def test_a_scripts_child_uses_the_database_that_the_script_chose(new_site):
    site, other = new_site(), new_site()
    live = site.builds("live")

    # Its lines send no signal, and are not there yet when the order is synced.
    site.script(
        "from django.db import connection\n"
        "from django.conf import settings\n"
        "from tests.store.models import OrderLine\n"
        f"connection.settings_dict['NAME'] = {other.shop.name!r}\n"
        "settings.RECS['REBUILD_DELAY'] = 2\n"
        "order = shopping.order('cook0')\n"
        "OrderLine.objects.bulk_create([OrderLine(order=order, product_id=20)])"
    )

    until(other.is_built)
    assert len(other.lines()) == len(site.lines()) + 1
    assert site.builds("live") == live
    until(lambda: children_have_ended(site))


def test_a_child_with_long_to_wait_does_not_outlive_its_parent_for_long(new_site):
    site = new_site(recs={"REBUILD_DELAY": 3600})
    gate = site.gate("UPDATE django_recs_state SET picked_up_at")
    site.checkout()
    gate.reached()

    site.web.terminate()
    site.web.wait()
    gate.open()

    until(lambda: children_have_ended(site), limit=20)
    assert site.state("due_at")
    assert site.state("wake_after") == 0


def test_no_child_starts_under_a_test_runner(new_site):
    output = new_site().script(
        f"from django.test.utils import setup_test_environment\nsetup_test_environment()\n"
        f"{EXPECT_NO_CHILD}"
    )

    assert "No child." in output


def test_no_child_starts_on_a_database_in_memory(new_site):
    in_memory = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:", "OPTIONS": {}}

    output = new_site(database=in_memory).script(
        f"from django.core.management import call_command\ncall_command('migrate')\n"
        f"{EXPECT_NO_CHILD}"
    )

    assert "No child." in output


def test_a_child_reads_settings_of_django_configurations(new_site):
    site = new_site()

    exit_code, output = site.run(
        "-c",
        "import os, configurations\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'tests.processes.project.configured'\n"
        "os.environ['DJANGO_CONFIGURATION'] = 'Shop'\n"
        "configurations.setup()\n"
        "from tests import shopping\n"
        "shopping.order('cook0', 'seed1')",
    )

    assert exit_code == 0, output
    until(lambda: site.events("finished"))


@pytest.mark.parametrize("server", ["python.exe", "httpd.exe"])
def test_a_child_behind_a_windows_launcher_waits_while_its_parent_lives(new_site, tmp_path, server):
    """A venv's python.exe starts the real interpreter as a child of its own."""
    launcher = tmp_path / "Scripts" / "python.exe"
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    site = new_site(recs={"REBUILD_DELAY": 3600})

    site.start(
        "-c",
        "import django, sys; django.setup()\n"
        f"sys.executable, sys.prefix = {str(launcher.with_name(server))!r}, {str(tmp_path)!r}\n"
        "from tests import shopping\n"
        "shopping.order('cook0', 'seed1')\n"
        "sys.stdin.read()",
        stdin=subprocess.PIPE,
    )
    until(lambda: site.state("picked_up_at"))
    time.sleep(1)  # For its first look at its parent.
    assert not children_have_ended(site)
