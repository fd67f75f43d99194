"""Times that were stored while a clock was a year ahead hold nothing up once it is right again."""

import pytest

from tests.processes.servers import kill_group
from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

A_YEAR_AHEAD = """
import django, time
right = time.time
time.time = lambda: right() + 365 * 86_400
django.setup()
from tests import shopping
"""


@pytest.mark.parametrize("next_comes", ["checkout", "page"])
def test_the_next_order_or_list_brings_the_rebuild(new_site, broker, next_comes):
    site = new_site()
    # No worker reads this broker, so the rebuild stays due in a year.
    site.settings["CELERY_BROKER_URL"] = broker.url
    site.script(f"{A_YEAR_AHEAD}shopping.order('cook0', 'seed1')")
    assert broker.queued()
    del site.settings["CELERY_BROKER_URL"]

    getattr(site, next_comes)()

    until(site.is_built)


def test_a_failure_is_tried_again(new_site):
    site = new_site()
    live = site.builds("live")
    site.break_shop("get_lines")
    assert "The rebuild failed" in site.run("-c", f"{A_YEAR_AHEAD}shopping.rebuild()")[1]
    site.break_shop()

    site.page()

    until(lambda: site.builds("live") != live)


def test_a_killed_builders_lease_is_free_again(new_site):
    site = new_site(recs={"RUNNER": "manual"})
    gate = site.gate(READING_CATALOGUE)
    builder = site.start("-c", f"{A_YEAR_AHEAD}shopping.rebuild()")
    gate.reached()
    kill_group(builder)

    assert "is live" in site.manage("recs_rebuild")[1]


def test_a_build_counts_as_old(new_site):
    site = new_site(recs={"RUNNER": "manual"})
    site.script(f"{A_YEAR_AHEAD}shopping.rebuild(full=True)")

    output = site.manage("recs_rebuild", "--if-due")[1]

    assert "Learning from past orders" in output
    assert "is live" in output
