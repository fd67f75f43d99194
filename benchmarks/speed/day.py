"""python -m benchmarks.speed.day FOLDER: the bytes that rebuilds write in a day of orders.

The last day's orders arrive in equal parts, each followed by a rebuild.
"""

from benchmarks.speed.harness import real_shop, rebuild, rebuild_after_orders, report

REBUILDS = 96  # One every quarter of an hour.


def main() -> None:
    with real_shop(__doc__):
        from benchmarks.speed.rebuilds import last_day_arriving
        from django_recs.models import Build

        arrivals = last_day_arriving(REBUILDS)
        rebuild()
        whole = Build.objects.get().bytes_written
        written = orders = full = 0
        for arrive in arrivals:
            orders += arrive()
            rebuild_after_orders()
            build = Build.objects.latest("pk")
            written, full = written + build.bytes_written, full + build.full
        report("one full build", f"{whole / 1e6:.1f} MB")
        report(
            f"{orders} orders, {REBUILDS} rebuilds, {full} of them full",
            f"{written / 1e6:.1f} MB, {written / (whole * REBUILDS):.1%} of rewriting everything",
        )


if __name__ == "__main__":
    main()
