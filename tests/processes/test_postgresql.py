"""Connection pools and vacuums."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes.database import VENDOR
from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

pytestmark = [
    pytest.mark.vendor,
    pytest.mark.skipif(VENDOR != "postgresql", reason="It is about PostgreSQL."),
]


def test_a_rebuild_keeps_its_lease_with_a_pool_of_one(new_site):
    pool = {"min_size": 1, "max_size": 1, "timeout": 1}
    site = new_site(recs={"RUNNER": "manual"}, database={"OPTIONS": {"pool": pool}})
    gate = site.gate(READING_CATALOGUE)
    builder = site.start(
        "-c",
        "import django; django.setup()\n"
        "from django_recs.db import columns; columns.ROWS_PER_READ = 50\n"
        "from tests import shopping; shopping.rebuild()",
    )
    gate.reached()

    expires_at = site.ours.value("SELECT expires_at FROM django_recs_lease")
    until(lambda: site.ours.value("SELECT expires_at FROM django_recs_lease") > expires_at)
    gate.open()

    assert builder.wait(60) == 0
    assert site.is_built()


def test_a_vacuum_does_not_truncate_our_tables(new_site):
    site = new_site()
    size = "SELECT pg_relation_size('django_recs_similarity')"
    site.ours.run("DELETE FROM django_recs_similarity")
    before = site.ours.value(size)

    site.ours.run("VACUUM django_recs_similarity")

    assert site.ours.value(size) == before > 0


def test_a_list_waits_out_a_brief_lock_and_leaves_the_shops_timeout_alone(new_site):
    site = new_site(recs={"RUNNER": "manual"})
    code = (
        "from django.db import connection, transaction\n"
        "from django_recs import recommend\n"
        "from django_recs.db import guard; guard.BRIEF_LOCK_MS = 30_000\n"
        "with transaction.atomic(), connection.cursor() as cursor:\n"
        "    cursor.execute('SET LOCAL lock_timeout = 77000')\n"
        "    assert recommend.also_bought(shopping.product('pan1'))\n"
        "    cursor.execute('SHOW lock_timeout')\n"
        "    assert cursor.fetchone() == ('77s',)"
    )
    waiting = (
        "SELECT 1 FROM pg_stat_activity"
        " WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with ThreadPoolExecutor() as pool:
        with site.ours.our_tables_locked("similarity"):
            served = pool.submit(site.script, code)
            until(lambda: served.done() or site.ours.run(waiting))
        served.result()

    assert not site.errors()
