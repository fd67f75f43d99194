"""SQLite has one writer at a time, and its file can be given a size that it cannot outgrow."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes.waiting import until

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(
    ("journal_mode", "full"), [("delete", True), ("delete", False), ("wal", True)]
)
def test_checkouts_and_pages_succeed_throughout_a_rebuild(new_site, journal_mode, full):
    site = new_site(recs={"RUNNER": "manual"})
    assert site.shop.value(f"PRAGMA journal_mode = {journal_mode}") == journal_mode
    if not full:
        site.outgrow_full_builds()
    site.request("grow", customers=2000 if full else 200)
    site.page()
    gate = site.gate("INSERT INTO django_recs_part")
    builder = site.start_rebuild()

    def shop_until_built():
        until(lambda: site.checkout() and site.page() and builder.poll() is not None)

    with ThreadPoolExecutor(2) as pool:
        shoppers = [pool.submit(shop_until_built)]
        # One checkout is sure to begin while the builder holds the write lock.
        gate.reached()
        signing_in = site.gate("FROM auth_user WHERE auth_user.username")
        shoppers.append(pool.submit(site.checkout))
        signing_in.reached()
        signing_in.open()
        gate.open()
        for shopper in shoppers:
            shopper.result()

    assert builder.wait() == 0
    assert site.is_full() == full
    until(lambda: not site.json("process")["background_threads"])
    assert site.purchases() == site.lines()


def test_missing_tables_do_not_spoil_the_shops_transaction_in_the_same_file(new_site):
    site = new_site(recs={"RUNNER": "manual"}, database={"ATOMIC_REQUESTS": True})
    purchases_of_cook = "SELECT COUNT(*) FROM django_recs_purchase WHERE customer = %s"
    cook = str(site.shop.value("SELECT id FROM auth_user WHERE username = 'cook5'"))

    with site.ours.our_tables_missing():
        site.checkout()
        assert "/products/" in site.page(record=1)
        assert site.json("delete_customers", name="cook5") == {"remaining": 19}

    until(lambda: site.state("due_at") and not site.ours.value(purchases_of_cook, cook))
    site.request("rebuild")
    assert site.shop.value("SELECT COUNT(*) FROM auth_user") == 19
    assert len(site.purchases()) == len(site.lines())


def test_deferred_transactions_are_refused_where_rebuilds_run_in_the_background(new_site):
    exit_code, output = new_site(database={"OPTIONS": {}}).manage("check")

    assert exit_code == 1
    assert '"transaction_mode": "IMMEDIATE"' in output


@pytest.mark.parametrize("limit", ["max_page_count", "RLIMIT_FSIZE"])
def test_a_full_disk_fails_the_build_and_nothing_else(new_site, limit):
    site = new_site(recs={"RUNNER": "manual"})
    site.request("grow", customers=500)
    site.script("from django.core.management import call_command; call_command('recs_sync')")
    live, lists = site.builds("live"), site.lists()
    # Room for the build to begin, and not for its rows.
    pages = site.shop.value("PRAGMA page_count") + 20
    size = pages * site.shop.value("PRAGMA page_size")
    if limit == "max_page_count":
        options = {"transaction_mode": "IMMEDIATE"}
        options["init_command"] = f"PRAGMA max_page_count = {pages}"
        site.settings["DATABASES"]["default"]["OPTIONS"] = options
    limiting = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"

    exit_code, output = site.run(
        "-c",
        "import resource\n"
        f"{limiting if limit == 'RLIMIT_FSIZE' else ''}\n"
        "from django.core.management import execute_from_command_line\n"
        "execute_from_command_line(['manage.py', 'recs_rebuild'])",
    )

    assert exit_code == 1
    [failure] = site.events("failed")
    assert "disk" in failure["error"]
    assert failure["error"] in output
    assert site.builds("failed") == [failure["build"]]
    assert failure["build"] not in site.stored_builds()
    assert (site.builds("live"), site.lists()) == (live, lists)
    site.request("rebuild")
    assert site.is_built()
