"""Syncing and rebuilding, database to database."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from statistics import median

from django.utils import timezone

from benchmarks.speed import peer
from benchmarks.speed.harness import analyse, rebuild, rebuild_after_orders, report, seconds
from demo_shop.models import Order
from django_recs.models import Build

ROUNDS = 5


def last_day_arriving(parts: int) -> list[Callable[[], int]]:
    """Holds back the last day's orders. Each function lets a part of them in, with no signal."""
    newest = Order.objects.latest("placed_at").placed_at
    last_day = Order.objects.filter(placed_at__gt=newest - timedelta(days=1))
    held = list(last_day.order_by("placed_at", "pk").values_list("pk", flat=True))
    last_day.update(status=Order.Status.CANCELLED)
    shares = (held[n * len(held) // parts : (n + 1) * len(held) // parts] for n in range(parts))
    return [
        partial(Order.objects.filter(pk__in=share).update, status=Order.Status.PLACED)
        for share in shares
    ]


def measure() -> None:
    arrivals = last_day_arriving(ROUNDS)
    analyse()
    peer.rebuild()  # Not timed: it warms the caches, and leaves rows to replace.
    started = timezone.now()
    first = seconds(rebuild)
    published_at = Build.objects.get().finished_at
    assert published_at
    live = (published_at - started).total_seconds()
    analyse()
    theirs, routine, orders = [], [], 0
    for arrive in arrivals:
        orders += arrive()
        theirs.append(seconds(peer.rebuild))
        routine.append(seconds(rebuild_after_orders))
    full = [seconds(lambda: rebuild(full=True)) for _ in range(3)]
    usual = median(theirs)
    report("peer pipeline's rebuild", f"{usual:.2f} s")
    report("first build live, with its sync", f"{live:.2f} s, {live / usual:.1f}× the peer's time")
    report("learning, after that", f"{first - live:.2f} s")
    for name, times in (
        (f"routine rebuild, {orders // ROUNDS} new orders", routine),
        ("full rebuild", full),
    ):
        report(name, f"{median(times):.2f} s, {usual / median(times):.2f}× as fast as the peer")
