"""Orders, edits and cancellations over HTTP, while a worker rebuilds and readers read.

SOAK_WRITES=5000 runs it in full; with ``-s`` it prints its figures.
"""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

import pytest

from tests.processes.database import IS_SQLITE, VENDOR
from tests.processes.waiting import until

pytestmark = pytest.mark.vendor

WRITES = int(os.environ.get("SOAK_WRITES", "200"))
WRITERS = 6
READERS = 2
# Ends a soak that has all but stalled.
LIMIT = 60 + WRITES / 5

CUSTOMERS = ["", *(f"{who}{n}" for who in ("cook", "gardener") for n in range(10))]
PRODUCTS = [f"{ware}{n}" for ware in ("pan", "seed") for n in range(12)]
CHANGES = ["quantity", "add_line", "delete_line", "cancel", "cancel_silently"]


class Soak:
    def __init__(self, site):
        self.site = site
        self.orders = [site.checkout()]
        self.seconds = {"checkout": [], "change": [], "page": []}
        self.failures = []
        self.end = time.monotonic() + LIMIT

    def write(self, seed):
        chance = random.Random(seed)
        if chance.random() < 0.6:
            products = chance.sample(PRODUCTS, chance.randint(1, 5))
            style = chance.choice(["atomic", "atomic", "autocommit", "bulk"])
            customer = chance.choice(CUSTOMERS)
            self._timed(
                "checkout",
                lambda: self.orders.append(self.site.checkout(customer, products, style=style)),
            )
        else:
            # One of the newest, so that writers and the builder meet on the same order.
            query = {
                "order": chance.choice(self.orders[-5:]),
                "how": chance.choice(CHANGES),
                "product": chance.choice(PRODUCTS),
            }
            self._timed("change", lambda: self.site.request("change", **query))

    def read_until(self, writes):
        def read():
            self._timed("page", lambda: self.site.page(random.choice(CUSTOMERS)))
            return writes[-1].done()

        until(read, LIMIT)

    def _timed(self, kind, action):
        started = time.monotonic()
        assert started < self.end, "The soak has run out of time."
        try:
            action()
        except (AssertionError, OSError) as failure:
            self.failures.append(repr(failure))
        self.seconds[kind].append(time.monotonic() - started)


def test_no_request_fails_and_purchases_end_equal_to_the_lines(new_site, broker):
    site = new_site(celery={"broker_url": broker.url}, recs={"REBUILD_DELAY": 0.5})
    if IS_SQLITE:
        # As the manual advises for a busy shop.
        site.shop.run("PRAGMA journal_mode = wal")
        site.settings["DATABASES"]["default"]["OPTIONS"] = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
        }
    else:
        site.settings["DATABASES"]["default"]["CONN_MAX_AGE"] = 600
    site.web_workers = 2
    # Only a full build decides how broadly a reseller buys, and these few will buy everything.
    for name in ("cook0", "gardener0"):
        site.checkout(name, PRODUCTS)
    site.outgrow_full_builds()
    soak = Soak(site)
    site.start_workers()
    until(site.is_built)
    site.forget_events()

    started = time.monotonic()
    with ThreadPoolExecutor(WRITERS) as writers, ThreadPoolExecutor(READERS) as readers:
        writes = [writers.submit(soak.write, seed) for seed in range(WRITES)]
        reads = [readers.submit(soak.read_until, writes) for _ in range(READERS)]
    took, builds = time.monotonic() - started, site.events("finished")
    for job in (*writes, *reads):
        job.result()
    # The last change may have been a silent one, which waits for the next order.
    site.checkout()

    assert not soak.failures
    until(site.is_built)
    assert not site.events("failed")
    assert not site.logged("served")
    # Only a long soak changes enough of the shop for some builds to be full.
    routine = [build for build in site.events("finished") if not build["full"]]
    assert len(routine) > 1
    trending = site.json("trending")
    site.request("rebuild", full=1)
    assert trending == pytest.approx(site.json("trending"), abs=0.02)
    routine_builds = sum(not build["full"] for build in builds)
    print(f"\n{VENDOR}: {WRITES:,} writes in {took:.0f} s")
    print(f"{len(builds)} builds went live meanwhile, of which {routine_builds} were routine")
    print(f"{len(site.lines()):,} lines; {len(site.errors())} errors logged")
    for kind, seconds in soak.seconds.items():
        cuts = quantiles(seconds, n=100, method="inclusive")
        print(
            f"{kind}: {len(seconds):,} requests, median {cuts[49] * 1000:.0f} ms,"
            f" p99 {cuts[98] * 1000:.0f} ms, longest {max(seconds) * 1000:.0f} ms"
        )
