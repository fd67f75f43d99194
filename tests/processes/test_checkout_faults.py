"""With our tables missing or locked, or a bug in the Shop class, the shop goes on selling."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.processes.database import IS_SQLITE
from tests.processes.waiting import PROMPT, quickest, until

pytestmark = pytest.mark.vendor

HOOKS = ("get_lines", "get_products", "get_customer", "get_cart", "is_available")


@pytest.fixture(scope="module", params=["autocommit", "ATOMIC_REQUESTS"])
def running(request, new_shared_site):
    site = new_shared_site(
        recs={"RUNNER": "manual", "RESULTS": request.param == "ATOMIC_REQUESTS"},
        database={"ATOMIC_REQUESTS": request.param == "ATOMIC_REQUESTS"},
        apart=IS_SQLITE,
    )
    if request.param == "ATOMIC_REQUESTS":
        site.outgrow_full_builds()
    site.page()
    return site


@pytest.fixture
def site(running):
    until(lambda: not running.json("process")["background_threads"])
    running.request("rebuild")
    running.forget_events()
    return running


@contextmanager
def shop_broken(site, *bugs):
    site.break_shop(*bugs)
    try:
        yield
    finally:
        site.break_shop()


FAULTS = {
    "missing": lambda site: site.ours.our_tables_missing(),
    "locked": lambda site: site.ours.our_tables_locked(),
    "bug": lambda site: shop_broken(site, *HOOKS),
    "bug_in_sql": lambda site: shop_broken(site, *HOOKS, "in_sql"),
}


def key_of(site, name):
    return str(site.shop.value("SELECT id FROM auth_user WHERE username = %s", name))


def held_of(site, customer):
    """The numbers of purchases, views and rows of neighbours."""
    return [
        site.ours.value(f"SELECT COUNT(*) FROM django_recs_{where} = %s", customer)
        for where in (
            "purchase WHERE customer",
            "interest WHERE customer",
            "similarity s WHERE s.kind = 'customer' AND s.key",
        )
    ]


@pytest.mark.parametrize("fault", FAULTS)
def test_checkout_is_prompt_and_its_order_is_in_the_next_build(site, fault):
    lines = len(site.lines())

    with FAULTS[fault](site):
        for style in ("atomic", "autocommit", "bulk"):
            assert quickest(lambda style=style: site.checkout(style=style)) < PROMPT
        assert site.logged("An order could not be synced")
        assert quickest(lambda: site.page(record=1)) < PROMPT
        assert site.json("process")["background_threads"] <= 1

    assert len(site.lines()) >= lines + 15
    until(lambda: site.state("due_at"))
    until(lambda: not site.json("process")["background_threads"])
    site.request("rebuild")
    assert site.is_built()


def test_the_request_that_first_meets_a_lock_is_prompt_too(site):
    """Later ones do not wait at all, so each try needs a lock of its own."""

    @contextmanager
    def new_lock():
        with site.ours.our_tables_locked():
            yield
        until(lambda: not site.json("process")["background_threads"])

    names = [f"visitor{n}" for n in range(4)]
    site.request("sign_up", name=names)

    def delete_a_customer():
        site.request("delete_customers", name=names.pop())

    assert quickest(site.checkout, within=new_lock) < PROMPT
    assert quickest(delete_a_customer, within=new_lock) < PROMPT
    assert site.purchases() == site.lines()


@pytest.mark.parametrize("fault", ["missing", "locked"])
def test_a_page_still_has_lists_without_our_tables(site, fault):
    with FAULTS[fault](site):
        assert "/products/" in site.page()

    assert site.logged("is served without the build")


def test_a_page_renders_whichever_hook_has_the_bug(site):
    for hook in HOOKS[1:]:
        for kind, error in (("in_python", f"A bug in {hook}"), ("in_sql", "no_such_table")):
            site.forget_events()
            with shop_broken(site, hook, kind):
                site.page()
            assert site.logged(error), hook


@pytest.mark.parametrize(("fault", "taste"), [("missing", "cook"), ("locked", "gardener")])
def test_customers_can_be_deleted_and_are_forgotten_when_our_tables_are_back(site, fault, taste):
    names = [f"{taste}{n}" for n in range(4, 10)]
    customers = [key_of(site, name) for name in names]
    site.page(names[0], record=1)
    assert all(held_of(site, customers[0]))
    kept = key_of(site, f"{taste}3")

    with FAULTS[fault](site):
        names_again = [f"{taste}3", *names]
        assert (
            quickest(lambda: site.request("delete_customers", name=names_again, rollback=1))
            < PROMPT
        )
        site.request("delete_customers", name=names)
        assert site.logged("could not be forgotten yet")

    until(lambda: not site.json("process")["background_threads"])
    assert [held_of(site, customer) for customer in customers] == [[0, 0, 0]] * 6
    assert held_of(site, kept)[0]


def test_a_purchase_that_is_recorded_while_our_tables_are_locked_is_not_lost(site):
    count = "SELECT COUNT(*) FROM django_recs_purchase WHERE source = 'recorded'"
    site.request("sign_up", name="walk-in")
    with FAULTS["locked"](site):
        site.page("walk-in", record=1, bought=1)
    until(lambda: site.ours.value(count) == 1)
    site.request("delete_customers", name="walk-in")


def test_a_rebuild_forgets_a_customer_whose_deletion_nobody_saw(site):
    customer = key_of(site, "cook2")
    site.page("cook2", record=1)
    site.shop.run(
        "UPDATE store_order SET user_id = NULL, email = 'cook2@example.com' WHERE user_id = %s",
        customer,
    )
    site.shop.run("DELETE FROM auth_user WHERE id = %s", customer)

    site.request("rebuild")

    assert held_of(site, customer) == [0, 0, 0]
    assert not site.ours.run(
        "SELECT id FROM django_recs_purchase WHERE SUBSTR(guest, 1, 9) NOT IN ('', 'forgotten')"
    )


def test_an_order_that_rolls_back_leaves_nothing(site):
    site.checkout(style="rollback")

    assert site.is_built()


def test_lines_made_in_bulk_after_their_order_are_synced_with_the_request(site):
    lines = len(site.lines())

    site.checkout(style="bulk")

    assert len(site.purchases()) == lines + 5


def test_an_order_that_commits_late_is_recorded_whole(site):
    purchases = site.purchases()
    gate = site.gate("INSERT INTO store_orderline")
    with ThreadPoolExecutor(1) as pool:
        checkout = pool.submit(site.checkout)
        gate.reached()
        site.request("rebuild")
        assert site.purchases() == purchases
        gate.open()
        checkout.result()

    assert len(site.purchases()) == len(purchases) + 5
    assert site.state("due_at")
    site.request("rebuild", if_due=1)
    assert site.is_built()
    assert site.is_full() != site.settings["DATABASES"]["default"]["ATOMIC_REQUESTS"]


@pytest.mark.skipif(IS_SQLITE, reason="SQLite cannot lock one table.")
def test_a_lock_on_one_table_stops_no_request(new_site):
    """As a migration takes. A process that has loaded nothing yet reads the most tables."""
    site = new_site(recs={"RUNNER": "manual"})
    site.ours.run("UPDATE django_recs_state SET revision = 'unread'")
    tables = ("part", "rule", "erasure", "removal", "similarity", "state")

    for number, table in enumerate(tables):
        revision, customer = site.state("revision"), key_of(site, f"gardener{number}")
        with site.ours.our_tables_locked(only=table):
            site.page()
            site.request("delete_customers", name=f"gardener{number}")
            site.checkout()
        until(lambda: not site.json("process")["background_threads"])
        assert site.state("revision") != revision
        assert held_of(site, customer) == [0, 0, 0]


def test_a_lock_on_one_row_stops_no_checkout(site):
    with site.ours.state_row_locked():
        assert quickest(site.checkout) < PROMPT
        assert site.logged("An order could not be synced")

    until(lambda: site.state("due_at"))


def test_a_script_waits_for_a_lock_once_and_can_end(new_site):
    site = new_site(recs={"RUNNER": "manual"}, apart=IS_SQLITE)

    with site.ours.our_tables_locked():
        site.script("shopping.order('cook0', *(f'seed{n}' for n in range(12)))")

    assert len(site.logged("An order could not be synced")) == 1
