"""Orders that version 0.1 marked as forgotten. It kept no record of whose they were."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from django_recs import recommend
from django_recs.models import ForgottenOrder
from tests.shopping import customer, order, product, rebuild, selling, titles

pytestmark = pytest.mark.django_db


def unlinked(*orders):
    ForgottenOrder.objects.bulk_create(ForgottenOrder(order=placed.pk) for placed in orders)


def upgrade():
    migration = import_module("django_recs.migrations.0010_people")
    migration.relink_merged_orders(apps, connection.SchemaEditorClass(connection))


def test_an_order_that_was_unlinked_by_a_merge_is_given_back():
    order("main", "tea", days_ago=9)
    rebuild()
    unlinked(order("main", "jam", days_ago=5))
    upgrade()
    rebuild()
    assert sorted(titles(recommend.buy_again(customer("main")))) == ["jam", "tea"]


def test_the_orders_of_a_forgotten_account_stay_unlinked():
    unlinked(order("leaver", "secret", days_ago=5))
    order("leaver", "jam")
    rebuild()
    order("leaver", "claimed from a guest", days_ago=9)
    rebuild()
    upgrade()
    rebuild()
    assert sorted(titles(recommend.buy_again(customer("leaver")))) == [
        "claimed from a guest",
        "jam",
    ]


def test_they_count_without_linking_strangers_or_doubling_a_buyer():
    for name in ("a", "b"):
        order(name, "kayak")
        order(f"other {name}", "nappies")
    order("c", "paddle")
    baskets = [("kayak", "paddle"), ("nappies",), ("secret",), ("secret",)]
    unlinked(*(order(None, *basket) for basket in baskets))
    rebuild()
    assert sorted(selling()) == ["kayak", "nappies", "paddle"]
    found = recommend.also_bought(product("kayak"))
    assert not any(one.because for one in found)
    assert titles(found)[0] == "paddle"
