"""One shop, before and after an upgrade. It runs on either version of the app.

``python shop.py STEP`` prints what the shop holds and serves after that step, as JSON.
"""

# ruff: noqa: E402 - the models need django.setup()

import json
import re
import sys
from datetime import timedelta
from io import StringIO
from pathlib import Path

import django

django.setup()

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.template import Context, Template
from django.test import Client, RequestFactory, override_settings
from django.utils import timezone

import django_recs
from django_recs import history, recommend, results
from django_recs.models import Build, Earning, Interest, Purchase, Rule, Tally
from tests.shopping import customer, order, product, rebuild, titles, two_tastes
from tests.store.models import Category, Order, OrderLine

EXPORT = """order,customer,product,date,quantity
A1,cook1,seed3,2020-03-01,2
A1,cook1,seed4,2020-03-01,1
A2,erased,seed5,2020-03-02,1
"""
DEFERRED = """{% load recs %}
{% recs "customers_like_you" product=pan limit=3 defer=True %}
{% recs "similar_products" product=pan title="More" defer=True %}
"""


def command(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def fill():
    command("migrate")
    two_tastes()
    order(None, "pan1", "pan2", email="guest@example.com")
    order("erased", "pan3", "seed7")
    order("erased late", "pan4", "seed8")
    Path("old.csv").write_text(EXPORT)
    command("recs_import", "old.csv", "--product-field=title", "--customer-field=username")
    history.record(customer("cook2"), product("seed9"), "purchase")
    history.record(customer("cook3"), product("seed1"), "view")
    history.record(customer("cook3"), product("seed1"), "view")
    history.record(customer("cook3"), product("seed2"), "cart")
    for _ in range(2):
        visit = RequestFactory().get("/")
        visit.session = {}
        for title in ("pan1", "seed2", "seed3"):
            history.record(None, product(title), request=visit)
    history.record(customer("erased"), product("seed1"), "view")
    history.forget(customer("erased"))

    garden, next_year = Category.objects.get(name="Garden"), timezone.now() + timedelta(days=365)
    Rule.objects.create(action="pin", product=product("seed11").pk, list_name="trending")
    Rule.objects.create(action="block", product=product("pan5").pk, ends_at=next_year, note="Off")
    Rule.objects.create(action="boost", category=garden.pk, factor=1.5)
    Rule.objects.create(action="cap", at_most=20)
    rebuild()

    signed_in("cook4").get("/recs/customers-like-you/")
    results.record_click(customer("cook4"), product("seed6"), "customers_like_you")
    history.export(customer("cook4"))  # Stores what was counted.
    order("cook4", "seed6").lines.update(amount=12)
    rebuild()
    # The live build still holds this one, and an order waits.
    history.forget(customer("erased late"))
    order("gardener1", "pan7")


def upgrade():
    command("migrate")


def go_on():
    order("newcomer", "pan1")
    command("recs_rebuild", "--if-due")


def undo_import():
    command("recs_import", "--undo", "old.csv")


def trade():
    """All that a release writes, on a database that this version has migrated and built."""
    assert "/products/" in signed_in("cook4").get("/recs/customers-like-you/").text
    results.record_click(customer("cook4"), product("seed6"), "customers_like_you")
    order("cook5", "seed1", "seed2")
    Order.objects.get(user=customer("cook6")).delete()
    history.record(customer("cook5"), product("seed3"))
    history.forget(customer("cook7"))
    command("recs_import", "old.csv", "--product-field=title", "--customer-field=username")
    Rule.objects.create(action="boost", product=product("pan2").pk, factor=2)
    rebuild()


def take_over():
    rebuild()


@override_settings(RECS={**settings.RECS, "RESULTS": False, "HOLDOUT": 0})
def fill_deferred_lists():
    """Those of the page that the step before this one rendered. They are not counted."""
    page = Path("page.html")
    urls = re.findall('data-recs-url="(.*?)"', page.read_text()) if page.exists() else []
    page.write_text(Template(DEFERRED).render(Context({"pan": product("pan1")})))
    return [Client().get(url).text for url in urls]


def signed_in(name):
    client = Client()
    client.force_login(customer(name))
    return client


def observe():
    def rows(model, *fields):
        return sorted(model.objects.values_list(*fields), key=str)

    cook, pan = customer("cook0"), product("pan1")
    rule_fields = "action product category factor at_most list_name ends_at note".split()  # noqa: SIM905
    return {
        "app": django_recs.__file__,
        "customers": {user.username: history.export(user) for user in User.objects.all()},
        "lines": OrderLine.objects.count(),
        "purchases": rows(Purchase, "product", "timestamp", "quantity"),
        "views": list(Interest.objects.order_by("pk").values()),
        "imports": command("recs_import", "--list"),
        "rules": rows(Rule, *rule_fields),
        "tallies": rows(Tally, "day", "list_name", "impressions", "clicks"),
        "earnings": rows(Earning, "day", "list_name", "currency", "orders", "revenue"),
        "live": [build.pk for build in Build.objects.filter(status="live")],
        "deferred": fill_deferred_lists(),
        "lists": {
            "customers_like_you": titles(recommend.customers_like_you(cook, limit=30)),
            "also_bought": titles(recommend.also_bought(pan, limit=30)),
            "similar_products": titles(recommend.similar_products(pan, limit=30)),
            "buy_again": titles(recommend.buy_again(cook, limit=30)),
            "trending": titles(recommend.trending(limit=30)),
            "categories": titles(recommend.categories(cook)),
        },
        "neighbours": sorted(
            {
                name
                for user in User.objects.all()
                for name in titles(recommend.similar_customers(user, limit=30))
            }
        ),
    }


globals()[sys.argv[1]]()
print(json.dumps(observe(), default=str))
