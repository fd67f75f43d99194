"""python -m benchmarks.speed.oscar: a product page and a mailing on a generated django-oscar shop.

It makes and drops a test database for the tests' Oscar project. TEST_DATABASE=postgresql chooses
the local server.
"""

import os
import time
from argparse import ArgumentParser

import django
import numpy as np
from django.contrib.auth import get_user_model
from django.db import connection

from benchmarks.speed import harness
from benchmarks.speed.jobs import measure_mailing
from benchmarks.speed.oscar_page import PICTURE, measure_page

PRODUCTS, CUSTOMERS, LINES_PER_CUSTOMER, TASTES = 5000, 1000, 20, 50


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="Keep the database for the next run.")
    keep = parser.parse_args().keep
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.projects.oscar_shop.settings"
    django.setup()
    name = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, autoclobber=True, keepdb=keep)
    try:
        if not get_user_model().objects.exists():
            _fill()
        harness.rebuild()
        harness.analyse()
        measure_page()
        measure_mailing(get_user_model().objects.order_by("pk"))
    finally:
        connection.creation.destroy_test_db(name, verbosity=0, keepdb=keep)


def _fill() -> None:
    """Purchases go straight into the app's table, as Oscar takes a hundred queries for an order."""
    from oscar.core.loading import get_model

    from django_recs.db.bulk import bulk_insert
    from django_recs.models import Purchase, PurchaseRow

    product, stock = get_model("catalogue", "Product"), get_model("partner", "StockRecord")
    kind = get_model("catalogue", "ProductClass").objects.create(name="Goods")
    partner = get_model("partner", "Partner").objects.create(name="Warehouse")
    products = product.objects.bulk_create(
        product(title=f"Product {n}", slug=f"product-{n}", product_class=kind)
        for n in range(PRODUCTS)
    )
    stock.objects.bulk_create(
        stock(product=one, partner=partner, partner_sku=one.slug, price=1, num_in_stock=10)
        for one in products
    )
    image = get_model("catalogue", "ProductImage")
    image.objects.bulk_create(image(product=one, original=PICTURE) for one in products)
    user = get_user_model()
    users = user.objects.bulk_create(user(username=f"customer-{n}") for n in range(CUSTOMERS))
    random, now, rows = np.random.default_rng(0), int(time.time()), []
    for number, buyer in enumerate(users):
        # Long-tailed, and half of it to the buyer's taste.
        chosen = (PRODUCTS * random.random(LINES_PER_CUSTOMER) ** 3).astype(int)
        chosen[::2] += number % TASTES - chosen[::2] % TASTES
        for line, position in enumerate(chosen.tolist()):
            order, key = f"{number}-{line // 4}", str(products[position].pk)
            when = now - 86_400 * (1 + number % 30 + line // 4 * 30)
            rows.append(
                PurchaseRow(Purchase.RECORDED, order, str(line), str(buyer.pk), "", key, when, 1.0)
            )
    bulk_insert(Purchase, PurchaseRow._fields, rows)


if __name__ == "__main__":
    main()
