"""Syncing and rebuilding, database to database."""

from datetime import timedelta
from statistics import median

from django.core.management import call_command

from benchmarks.speed import peer
from benchmarks.speed.harness import analyse, rebuild, report, seconds
from demo_shop.models import Order
from django_recs.models import Build

ROUNDS = 5


def measure() -> None:
    # The last day's orders are held back, and arrive in equal parts with no signal.
    newest = Order.objects.latest("placed_at").placed_at
    last_day = Order.objects.filter(placed_at__gt=newest - timedelta(days=1))
    held = list(last_day.order_by("placed_at", "pk").values_list("pk", flat=True))
    last_day.update(status=Order.Status.CANCELLED)
    analyse()

    peer.rebuild()  # Not timed: it warms the caches, and leaves rows to replace.
    sync = seconds(lambda: call_command("recs_sync", verbosity=0))
    first = sync + seconds(rebuild)
    analyse()
    theirs, routine, full = [], [], []
    for part in range(ROUNDS):
        arriving = held[part * len(held) // ROUNDS : (part + 1) * len(held) // ROUNDS]
        Order.objects.filter(pk__in=arriving).update(status=Order.Status.PLACED)
        theirs.append(seconds(peer.rebuild))
        routine.append(seconds(rebuild))
        assert not Build.objects.latest("pk").full or Build.objects.latest("pk").purchases < 10**5
        if part % 2 == 0:
            full.append(seconds(lambda: rebuild(full=True)))
    usual = median(theirs)
    report("peer pipeline's rebuild", f"{usual:.2f} s")
    report("first recs_sync", f"{sync:.2f} s")
    report(
        "first build, with that sync and learning",
        f"{first:.2f} s, {first / usual:.1f}× the peer's time",
    )
    for name, times in (
        (f"routine rebuild, {len(held) // ROUNDS} new orders", routine),
        ("full rebuild", full),
    ):
        report(name, f"{median(times):.2f} s, {usual / median(times):.2f}× as fast as the peer")
