"""Times recs_import against reading the same file into ``bulk_create``.

    python -m benchmarks.import_speed [--rows 1000000]

It runs on a temporary SQLite file, or on the server that TEST_DATABASE names.
"""

import argparse
import csv
import importlib
import os
import random
import resource
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.apps import apps
from django.core.management import call_command
from django.db import connection, transaction

from django_recs.shop import get_shop

PRODUCTS, CUSTOMERS = 5_000, 50_000


def write_orders(path: Path, rows: int) -> None:
    rng = random.Random(0)
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        file.write("customer,product,order,date,quantity\n")
        order = 0
        while rows:
            order, customer = order + 1, rng.randint(1, CUSTOMERS)
            moment += timedelta(seconds=rng.randint(1, 600))
            for product in rng.sample(range(1, PRODUCTS + 1), min(rows, rng.randint(1, 9))):
                file.write(f"{customer},{product},{order},{moment},{rng.randint(1, 4)}\n")
                rows -= 1


def fill_shop() -> None:
    schema = get_shop().schema
    product: Any = schema.product_model
    user: Any = schema.customer_model
    product.objects.bulk_create(product(pk=pk) for pk in range(1, PRODUCTS + 1))
    user.objects.bulk_create(user(pk=pk, username=pk) for pk in range(1, CUSTOMERS + 1))


def with_recs_import(path: Path) -> None:
    call_command("recs_import", str(path), verbosity=0)


def with_bulk_create(path: Path) -> None:
    """It checks nothing and matches nothing, which favours it."""
    purchase = apps.get_model("django_recs.Purchase")
    with path.open(encoding="utf-8", newline="") as file, transaction.atomic():
        purchases = (
            purchase(
                source="import:baseline",
                order=order,
                line=line,
                customer=customer,
                product=product,
                timestamp=int(datetime.fromisoformat(date).timestamp()),
                quantity=float(quantity),
            )
            for line, (customer, product, order, date, quantity) in enumerate(
                islice(csv.reader(file), 1, None)
            )
        )
        while batch := list(islice(purchases, 5_000)):
            purchase.objects.bulk_create(batch)


def measure(load: Callable[[Path], None], path: Path, rows: int) -> float:
    call_command("flush", interactive=False, verbosity=0)
    fill_shop()
    started, used = time.perf_counter(), time.process_time()
    load(path)
    seconds, used = time.perf_counter() - started, time.process_time() - used
    if (stored := apps.get_model("django_recs.Purchase").objects.count()) != rows:
        raise SystemExit(f"{load.__name__} stored {stored:,} of {rows:,} rows.")
    print(f"{load.__name__}: {seconds:.1f} s ({used:.1f} s of this process's CPU)")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as folder:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
        project = importlib.import_module("tests.settings")
        project.RECS["RUNNER"] = "manual"
        if "sqlite" in project.DATABASES["default"]["ENGINE"]:
            project.DATABASES["default"]["TEST"] = {"NAME": str(Path(folder, "shop.sqlite3"))}
        django.setup()
        usual_name = connection.settings_dict["NAME"]
        connection.creation.create_test_db(verbosity=0, autoclobber=True)
        try:
            path = Path(folder, "orders.csv")
            write_orders(path, rows)
            ours = measure(with_recs_import, path, rows)
            print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
            theirs = measure(with_bulk_create, path, rows)
            print(f"{rows:,} rows on {connection.vendor}: {theirs / ours:.1f}× as fast")
        finally:
            connection.creation.destroy_test_db(usual_name, verbosity=0)


if __name__ == "__main__":
    main()
