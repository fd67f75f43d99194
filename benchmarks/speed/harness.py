"""A scratch shop, and stopwatches."""

import os
import random
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import django
import numpy as np
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import connection

SETTINGS = "benchmarks.speed.settings"


def add_database_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--database",
        help="A new SQLite file to keep, or the postgresql:// URL of an empty database. "
        "By default a temporary SQLite file.",
    )


def set_up(database: str) -> None:
    os.environ["DEMO_DATABASE"] = database
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
    django.setup()


@contextmanager
def scratch_shop(database: str | None) -> Iterator[None]:
    """Sets Django up on an empty database. Child processes inherit it."""
    with tempfile.TemporaryDirectory() as folder:
        set_up(database or str(Path(folder, "shop.sqlite3")))
        if connection.introspection.table_names():
            raise SystemExit("The benchmark needs an empty database.")
        call_command("migrate", run_syncdb=True, verbosity=0)
        yield
        connection.close()


@contextmanager
def real_shop(description: str | None) -> Iterator[None]:
    """A scratch shop, filled from the data folder that the command line names."""
    parser = ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="Holds events.csv.gz and products.csv.gz.")
    add_database_argument(parser)
    arguments = parser.parse_args()
    with scratch_shop(arguments.database):
        from demo_shop.sources.files import read_folder
        from demo_shop.sources.writing import write

        contents = read_folder(arguments.folder)
        # The peer cannot use guests' lines, and both sides must get the same.
        write(replace(contents, lines=[line for line in contents.lines if line.customer]))
        yield


def analyse() -> None:
    """What PostgreSQL's autovacuum would do soon after a bulk load."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")


def rebuild(**options: Any) -> None:
    call_command("recs_rebuild", verbosity=0, **options)


def rebuild_after_orders() -> None:
    """What a runner or cron does once an order has asked for a rebuild."""
    from django_recs import scheduling

    scheduling.request_rebuild()
    rebuild(if_due=True)


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def latencies(
    calls: Mapping[str, Callable[[Any], object]], arguments: Sequence[Any]
) -> dict[str, tuple[float, float]]:
    """Each call's median and p99 in ms. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call(arguments[0])
    for start in range(0, len(arguments), 50):
        for name, call in calls.items():
            for argument in arguments[start : start + 50]:
                started = time.perf_counter()
                call(argument)
                times[name].append(1000 * (time.perf_counter() - started))
    return {
        name: (float(np.median(taken)), float(np.percentile(taken, 99)))
        for name, taken in times.items()
    }


def sample_customers(count: int = 2000) -> list[Any]:
    """Drawn evenly: keys count up from one in a freshly filled shop, but for the erased."""
    users = get_user_model().objects
    chosen = random.Random(0).choices(range(1, users.latest("pk").pk + 1), k=count)
    found = users.in_bulk(chosen)
    return [found[key] for key in chosen if key in found]


def report(what: str, value: str) -> None:
    print(f"{what:<52}{value}", flush=True)
