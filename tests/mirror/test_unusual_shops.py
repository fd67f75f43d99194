"""Shops whose values, filters and databases are valid, but not the usual ones."""

from datetime import UTC, datetime

import pytest
from django.db import connection, connections

from django_recs import recommend
from django_recs.db.bulk import bulk_insert
from django_recs.models import Purchase, Similarity
from tests.real_shops import synced
from tests.shopping import customer, order, rebuild, titles, two_tastes
from tests.store.models import OrderLine, Product
from tests.store.recs import Store

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_guest_with_a_control_character_in_their_address_stops_no_rebuild():
    for address in ('"a\x1fb"@example.com', "c@example.com"):
        order(None, "tea", email=address)
    rebuild()
    assert titles(recommend.trending()) == ["tea"]


@pytest.fixture
def steps():
    """Counts the steps of SQLite's virtual machine: a measure of work that no load can change."""
    if connection.vendor != "sqlite":
        pytest.skip("Only SQLite counts its steps.")

    def count(action):
        taken = []
        connection.connection.set_progress_handler(lambda: taken.append(1), 10)
        try:
            action()
        finally:
            connection.connection.set_progress_handler(None, 0)
        return len(taken)

    return count


class JoinedStore(Store):
    def get_lines(self):
        return super().get_lines().filter(order__lines__quantity__gt=0)


def test_a_filter_across_many_rows_does_not_make_a_checkout_read_other_orders(recs, steps):
    recs(SHOP=f"{__name__}.JoinedStore")
    order("c", "tea", "jam")
    in_an_empty_shop = steps(lambda: order("c", "tea", "jam"))
    two_tastes(size=60)
    assert steps(lambda: order("c", "tea", "jam")) < 2 * in_an_empty_shop
    assert Purchase.objects.count() == 6


@pytest.mark.parametrize("save", ["create", "get_or_create"])
def test_saving_a_long_order_line_by_line_takes_linear_work(steps, save):
    wares = Product.objects.bulk_create(Product(title=str(n)) for n in range(120))
    placed = order("c")

    def add(ware):
        return steps(lambda: getattr(OrderLine.objects, save)(product=ware, order=placed))

    work = [add(ware) for ware in wares]
    # get_or_create itself reads the order's lines, at a few steps for each.
    assert work[-1] < 3 * work[1]
    assert Purchase.objects.count() == 120


@pytest.fixture
def database_in_tokyo():
    def set_zone(name):
        connection.settings_dict["TIME_ZONE"] = name
        for cached in ("timezone", "timezone_name"):
            vars(connections["default"]).pop(cached, None)
        connection.ensure_timezone()

    set_zone("Asia/Tokyo")
    assert connection.timezone_name == "Asia/Tokyo"
    yield
    set_zone(None)


def test_purchases_have_their_true_time_whatever_the_databases_zone(database_in_tokyo):
    placed = order("c", "tea")
    placed.placed_at = datetime(2025, 3, 1, 22, 30, tzinfo=UTC)
    placed.save()
    assert Purchase.objects.get().date == placed.placed_at
    assert synced() == "Synced 0 orders; 1 lines count."


def test_a_date_that_is_none_stops_no_rebuild():
    odd = {"sqlite": "soon", "postgresql": "infinity", "mysql": "0000-00-00"}[connection.vendor]
    placed = order("c", "tea")
    order("d", "tea")
    update = "UPDATE IGNORE" if connection.vendor == "mysql" else "UPDATE"
    with connection.cursor() as cursor:
        cursor.execute(f"{update} store_order SET placed_at = %s WHERE id = %s", [odd, placed.pk])
    rebuild()
    assert synced().startswith("Synced 0 orders")
    assert Purchase.objects.filter(customer=customer("d").pk).exists()


def test_an_insert_fits_the_servers_packet_whichever_column_is_wide():
    rows = [(1, "customer", str(n), "é" * 12_000, b"") for n in range(800)]
    bulk_insert(Similarity, ("build", "kind", "key", "neighbours", "data"), rows)
    assert Similarity.objects.count() == 800
