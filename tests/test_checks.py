import subprocess
import sys

import pytest
from django.db import connection

from django_recs import checks
from tests.store.recs import Store


@pytest.fixture
def problems_of(recs, request):
    def check(**attributes):
        name = f"Shop{abs(hash(request.node.name))}"
        setattr(sys.modules[__name__], name, type(name, (Store,), attributes))
        recs(SHOP=f"{__name__}.{name}")
        return checks.check_setup()

    return check


def test_a_right_setup_passes():
    assert checks.check_setup() == []


@pytest.mark.parametrize(
    ("given", "code", "words"),
    [
        ("store.recs.Store", "E001", "dict"),
        ({}, "E005", "is not set"),
        ({"SHOP": "tests.store.recs.Stor"}, "E005", "cannot be imported"),
        ({"SHOP": "tests.store.models.Order"}, "E005", "not a subclass"),
        ({"SHOP": Store}, "E003", "dotted path"),
        ({"SHOP": ["a"]}, "E003", "dotted path"),
        ({"NEIGHBORS": 5}, "E002", "Did you mean NEIGHBOURS?"),
        ({"STRATEGY": "als"}, "E003", "one of blend"),
        ({"NEIGHBOURS": "10"}, "E003", "whole number"),
        ({"NEIGHBOURS": True}, "E003", "whole number"),
        ({"RUNNER": "cron"}, "E003", "one of celery"),
        ({"REBUILD_DELAY": -1}, "E003", "seconds"),
        ({"MAX_AGE": 0}, "E003", "positive"),
    ],
)
def test_a_wrong_setting_is_named_with_a_hint(settings, given, code, words):
    settings.RECS = given
    (problem,) = checks.check_setup()
    assert problem.id == f"django_recs.{code}"
    assert words in f"{problem.msg} {problem.hint}"
    assert problem.hint


@pytest.mark.parametrize(
    ("attribute", "value", "words"),
    [
        ("line_model", "store.Line", "not an installed model"),
        ("line_model", "OrderLine", "not an installed model"),
        ("line_model", None, "not an installed model"),
        ("product_field", "", "which has: amount"),
        ("product_field", "product__title", "End it at a foreign key"),
        ("customer_field", "order.user", "two underscores"),
        ("customer_field", "order__customer", "store.Order has no field 'customer'"),
        ("order_field", "order__lines", "leads to many rows"),
        ("date_field", "order__status", "End it at a DateField"),
        ("date_field", "order__placed_at__date", "placed_at is not a foreign key"),
        ("quantity_field", "product", "End it at a IntegerField"),
        ("guest_field", "order__user", "End it at a CharField"),
        ("parent_field", "sku", "End it at a foreign key"),
        ("category_field", "department", "store.Product has no field"),
        ("image_field", "category", "End it at a FileField"),
        ("added_field", "title", "End it at a DateField"),
        ("text_fields", "title", "not a list"),
        ("text_fields", ["category"], "End it at a CharField"),
        ("customer_field", "order", "Override get_customer"),
        ("categories_field", "category", "Did you mean category_field?"),
    ],
)
def test_a_wrong_path_is_named_with_a_hint(problems_of, attribute, value, words):
    (problem,) = problems_of(**{attribute: value})
    assert words in f"{problem.msg} {problem.hint}"
    assert problem.hint


def test_wals_needs_its_extra(recs, monkeypatch):
    recs(STRATEGY="wals")
    assert checks.check_setup() == []
    monkeypatch.setitem(sys.modules, "implicit", None)
    assert [problem.id for problem in checks.check_setup()] == ["django_recs.E004"]


def test_sqlite_needs_immediate_transactions_where_rebuilds_run_in_the_background(
    recs, monkeypatch
):
    if connection.vendor != "sqlite":
        pytest.skip("Only SQLite has this limit.")
    monkeypatch.setitem(connection.settings_dict, "NAME", "shop.sqlite3")
    assert checks.check_setup() == []
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", {})
    (problem,) = checks.check_setup()
    assert '"transaction_mode": "IMMEDIATE"' in problem.hint
    recs(RUNNER="manual")
    assert checks.check_setup() == []


def test_start_up_loads_no_heavy_library():
    script = """
import sys, django
django.setup()
from django.core.management import call_command
from django_recs import history, recommend
call_command("check", verbosity=0)
print(*{"numpy", "scipy", "celery"} & set(sys.modules), "loaded")
import django_recs.serving.serve
print("scipy" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-2:] == ["loaded", "False"]
