"""One process serves the two tenants of django-tenants, whose rows have the same keys."""

import pytest

from tests.processes.database import VENDOR
from tests.processes.waiting import until

pytestmark = [
    pytest.mark.vendor,
    pytest.mark.skipif(VENDOR != "postgresql", reason="django-tenants needs PostgreSQL."),
]

PRELUDE = """
from django.core.management import call_command
from django.db import connection, transaction
from django.test import RequestFactory
from django_recs import recommend
from django_recs.models import Rule
from tests.shopping import *
"""


@pytest.fixture
def two_tenants(new_site):
    """North has cooks and gardeners and a build; south has empty tables."""

    def make(**options):
        site = new_site(database={"ENGINE": "django_tenants.postgresql_backend"}, **options)
        site.shop.run("ALTER SCHEMA public RENAME TO north; CREATE SCHEMA public")
        site.shop.run("CREATE SCHEMA south")
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'north'"
        for (table,) in site.shop.run(tables):
            site.shop.run(f"CREATE TABLE south.{table} (LIKE north.{table} INCLUDING ALL)")
        return site

    return make


def count(site, table):
    return [site.shop.value(f"SELECT COUNT(*) FROM {name}.{table}") for name in ("north", "south")]


@pytest.mark.parametrize("runner", ["local", "celery"])
def test_a_runner_builds_for_the_tenant_who_took_the_order(two_tenants, request, runner):
    if runner == "celery":
        site = two_tenants(celery={"broker_url": request.getfixturevalue("broker").url})
        site.start_workers()
    else:
        site = two_tenants()

    site.script(f"""{PRELUDE}
with transaction.atomic():
    for name in ("south", "north"):
        connection.set_schema(name)
        order("cook0", "seed1")
    connection.set_schema_to_public()
""")

    until(lambda: {event["purchases"] for event in site.events("finished")} == {1, 161})
    assert not site.errors()


def test_lists_rules_and_results_stay_with_their_tenant(two_tenants):
    site = two_tenants(recs={"RUNNER": "manual", "RESULTS": True})

    site.script(f"""{PRELUDE}
connection.set_schema("south")
for name in "abc":
    order(name, "tea", "jam", "milk")
rebuild()
Rule.objects.create(action="block", product=product("milk").pk)
request = RequestFactory().get("/")
assert sorted(titles(recommend.buy_again(customer("a"), request=request))) == ["jam", "tea"]
connection.set_schema("north")
assert len(recommend.trending(limit=100, request=request)) == 24
assert len(recommend.trending(limit=100)) == 24

connection.set_schema("south")
connection.cursor().execute("DROP TABLE django_recs_state")
assert sorted(titles(recommend.trending())) == ["jam", "tea"]
""")

    for name, shown in (("north", "trending"), ("south", "buy_again")):
        tallies = site.shop.run(f"SELECT list_name, impressions FROM {name}.django_recs_tally")
        assert tallies == [(shown, 1)]


def test_an_order_that_had_to_wait_is_copied_for_its_own_tenant(two_tenants):
    site = two_tenants(recs={"RUNNER": "manual"})

    site.script(f"""{PRELUDE}
connection.set_schema("south")
connection.cursor().execute("ALTER TABLE django_recs_state RENAME TO state_away")
connection.cursor().execute("ALTER TABLE django_recs_purchase RENAME TO purchase_away")
with transaction.atomic():
    order("a", "tea")
connection.cursor().execute("ALTER TABLE purchase_away RENAME TO django_recs_purchase")
connection.cursor().execute("ALTER TABLE state_away RENAME TO django_recs_state")
connection.set_schema("north")
""")

    assert site.logged("could not be synced")
    assert count(site, "django_recs_purchase") == [160, 1]
