"""``recs_init``. Each shop in tests/projects also tries it on its own models."""

import os
import subprocess
import sys

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import models
from django.test.utils import isolate_apps

from django_recs.scaffold.class_source import find_status_field, write_class
from django_recs.scaffold.guessing import guess, what_else_it_is
from tests import shopping
from tests.real_shops import paths, printed_shop, run, synced
from tests.store.recs import VariantStore


def manage(folder, settings_source, *arguments):
    """A real command line, which would run the system checks."""
    (folder / "shop_settings.py").write_text(settings_source)
    environment = {
        **os.environ,
        "TEST_DATABASE": "sqlite",
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [sys.executable, "-m", "django", *arguments, "--settings=shop_settings"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_it_finds_the_test_stores_paths(db):
    assert paths(printed_shop()[1]) == paths(VariantStore())


def test_it_counts_lines_and_names_statuses(db):
    shopping.order("ann", "tea", "milk", jam=0)
    for status in ("Cancelled by buyer", 'odd "one"\nimport os'):
        placed = shopping.order(None, "tea")
        placed.status = status
        placed.save()
    source, _ = printed_shop()
    assert source.splitlines()[:5] == [
        "# This class counts 3 of 5 lines as purchases.",
        "# Order statuses (order__status):",
        "#   'paid': 3 lines",
        "#   'Cancelled by buyer': 1 line, not counted",
        "#   'odd \"one\"\\nimport os': 1 line",
    ]


def test_the_printed_class_counts_what_it_says(db, tmp_path, monkeypatch, recs):
    shopping.two_tastes()
    source, _ = printed_shop()
    (tmp_path / "printed_recs.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    recs(SHOP="printed_recs.Store")
    assert "160 of 160 lines" in source
    assert synced().endswith("160 lines count.")


def test_it_runs_on_the_demo_with_no_setting_and_no_tables(tmp_path):
    from_demo = (
        "from demo_shop.settings import *\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}\n"
    )
    printed = manage(tmp_path, from_demo + "del RECS", "recs_init")
    assert printed.stdout.startswith("# The lines could not be counted: no such table"), printed
    (tmp_path / "printed.py").write_text(printed.stdout)
    checked = manage(tmp_path, from_demo + "RECS = {'SHOP': 'printed.Store'}", "check")
    assert checked.returncode == 0, checked.stderr


def test_it_takes_the_line_model(db):
    assert printed_shop("store.OrderLine")[0] == printed_shop()[0]


@pytest.mark.parametrize(
    ("label", "problem"),
    [
        ("store.Nothing", "not an installed"),
        ("store", "not an installed"),
        ("store.Product", "does not look like an order line"),
    ],
)
def test_a_wrong_line_model_is_refused(label, problem):
    with pytest.raises(CommandError, match=problem):
        run("recs_init", label)


def test_a_project_with_no_orders_is_told_so(settings):
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "tests.store"]
    with pytest.raises(CommandError, match="No installed model looks like an order line"):
        run("recs_init")


def model(name, /, **fields):
    meta = type("Meta", (), {"app_label": "store"})
    return type(name, (models.Model,), {"__module__": __name__, "Meta": meta, **fields})


def key(target, **options):
    return models.ForeignKey(target, models.CASCADE, **options)


@isolate_apps("tests.store")
def test_a_line_may_be_its_own_order():
    course = model("Course", name=models.TextField(), genre=models.TextField())
    booking = model("Booking", student=key(User), course=key(course), when=models.DateField())
    assert guess(booking).attributes == {
        "line_model": "store.Booking",
        "product_field": "course",
        "customer_field": "student",
        "order_field": "pk",
        "date_field": "when",
        "category_field": "genre",
        "text_fields": ["name"],
    }


@isolate_apps("tests.store")
def test_carts_among_the_orders_and_statuses_in_a_table_are_left_out():
    order = model(
        "Order",
        client=key(model("Client")),
        shipping_state=models.TextField(),
        status=key(model("Stage", code=models.TextField())),
        ordered=models.BooleanField(),
        shipped_date=models.DateField(),
        date_ordered=models.DateField(),
    )
    found = guess(
        model("OrderItem", order=key(order), wine=key(model("Wine", name=models.TextField())))
    )
    source = write_class(found, find_status_field(found), {"sent": 9, "VOID": 1})
    assert found.attributes["date_field"] == "order__date_ordered"
    assert '.exclude(order__status__code__in=["VOID"]).filter(order__ordered=True)' in source
    assert "def get_customer(self, request):" in source


@isolate_apps("tests.store")
def test_a_title_may_be_translated_and_an_order_unpaid():
    tea = model("Tea")
    model("TeaTranslation", master=key(tea, related_name="translations"), name=models.TextField())
    order = model(
        "Order", email=models.EmailField(), paid=models.BooleanField(), created=models.DateField()
    )
    found = guess(model("OrderItem", order=key(order), tea=key(tea)))
    source = write_class(found, None, {})
    assert found.attributes["text_fields"] == ["translations__name"]
    assert found.attributes["customer_field"] == "order__email"
    assert ".filter(order__paid=True)" in source
    assert "user.email" not in source


@isolate_apps("tests.store")
def test_it_says_which_part_it_could_not_find(monkeypatch):
    order = model("Order", user=key(User))
    line = model("OrderLine", order=key(order), text=models.TextField())
    monkeypatch.setattr(
        "django_recs.management.commands.recs_init.guess_all", lambda: [guess(line)]
    )
    with pytest.raises(CommandError) as refusal:
        run("recs_init")
    missing, found = str(refusal.value).split("What was found:")
    assert "product_field:" in missing
    assert "date_field:" in missing
    assert 'customer_field = "order__user"' in found


@isolate_apps("tests.store")
def test_products_with_a_suspicious_name_or_a_stock_are_products():
    order, maker = model("Order"), model("Maker")
    line = model("OrderLine", order=key(order))
    for product in (
        model("MadeToOrderItem", maker=key(maker)),
        model("ProductLine", maker=key(maker), quantity=models.IntegerField()),
        model("GiftBasket", maker=key(maker), quantity=models.IntegerField()),
    ):
        assert what_else_it_is(product, line, order, User) is None
    in_cart = model("CartItem", maker=key(maker), quantity=models.IntegerField())
    assert what_else_it_is(in_cart, line, order, User) == "the items of an order or a cart"
