"""python -m benchmarks.speed.jobs FOLDER: within=, rank, recently_viewed and a mailing.

Each is timed on a small and a large input. Unsold products are added until the shop has 100,000.
"""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection
from django.db.models import QuerySet

from benchmarks.speed import harness
from benchmarks.speed.harness import report

PRODUCTS = 100_000


def main() -> None:
    with harness.real_shop(__doc__):
        _add_unsold_products()
        harness.rebuild()
        harness.analyse()
        measure()


def measure() -> None:
    from demo_shop.models import Product
    from django_recs import history, recommend

    customers = harness.sample_customers(20)
    keys = list(Product.objects.order_by("pk").values_list("pk", flat=True))

    def first(count: int) -> QuerySet[Any]:
        return Product.objects.filter(pk__lte=keys[min(count, len(keys)) - 1])

    calls: dict[str, Any] = {"customers_like_you": recommend.customers_like_you}
    for size in (50, 5000, PRODUCTS):
        calls[f"within= {size:,} products"] = partial(
            recommend.customers_like_you, within=first(size)
        )
    for size in (50, 1000, 10_000):
        calls[f"rank {size:,} products"] = partial(recommend.rank, products=list(first(size)))
    for name, call in calls.items():
        _report_median(name, call, customers)

    for viewer, size in zip(get_user_model().objects.all(), (10, 1000), strict=False):
        history.record(viewer, keys[:size])
        _report_median(f"recently_viewed, {size:,} views", recommend.recently_viewed, [viewer] * 20)
    for size in (200, 2000):
        measure_mailing(get_user_model().objects.order_by("pk")[:size])


def measure_mailing(customers: QuerySet[Any]) -> None:
    from django_recs import recommend

    def batched() -> None:
        for _ in recommend.for_customers(customers):
            pass

    def looped() -> None:
        for customer in customers.iterator():
            recommend.customers_like_you(customer)

    recommend.trending()  # Loads the build.
    count, loop, batch = customers.count(), _seconds(looped), _seconds(batched)
    tracemalloc.start()
    batched()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    figures = f"{batch:.2f} s, {loop / batch:.1f} times as fast as a loop, {peak:.0f} MiB"
    report(f"for_customers, {count:,} customers", figures)


def _report_median(name: str, call: Callable[[Any], object], customers: list[Any]) -> None:
    taken = [_seconds(partial(call, customer)) for customer in customers]
    report(name, f"{1000 * statistics.median(taken):.1f} ms")


def _seconds(work: Callable[[], object]) -> float:
    """SQLite works inside this process, so CPU time holds it all, however busy the machine is."""
    is_inside = connection.vendor == "sqlite"
    return harness.seconds(work, time.process_time if is_inside else time.perf_counter)


def _add_unsold_products() -> None:
    from demo_shop.models import Product

    titles = list(Product.objects.values_list("title", flat=True))
    Product.objects.bulk_create(
        Product(sku=f"unsold-{number}", title=f"{titles[number % len(titles)]} {number}", price=1)
        for number in range(len(titles), PRODUCTS)
    )


if __name__ == "__main__":
    main()
