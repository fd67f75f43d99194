"""Counts impressions and clicks in memory. A thread of each process stores them now and then."""

import atexit
import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any, Self

from django.db import Error, router, transaction
from django.db.models import F
from django.utils import timezone

from django_recs.conf import conf
from django_recs.db import tenants
from django_recs.db.bulk import bulk_insert, primary
from django_recs.db.threads import for_another_thread
from django_recs.http.caller import may_track
from django_recs.http.memory import memory_of
from django_recs.internals import under_test
from django_recs.models import Click, Erasure, Participant, Tally
from django_recs.scheduling import runners
from django_recs.serving.request import list_named
from django_recs.shop import clock, get_shop, holdout, keys
from django_recs.shop.arguments import customer_key, product_keys

logger = logging.getLogger("django_recs")

FLUSH_SECONDS = 5.0
# While the database is away, no more than this many customers' events wait for it.
MAX_WAITING = 50_000


@dataclass
class PendingCounts:
    """What one process has counted and not stored yet."""

    # By day and list.
    impressions: Counter[tuple[date, str]] = field(default_factory=Counter)
    clicks: Counter[tuple[date, str]] = field(default_factory=Counter)
    # When a customer last clicked a product in a list, and first saw a list of the hold-out.
    clicked: dict[tuple[str, str, str], int] = field(default_factory=dict)
    participants: dict[str, int] = field(default_factory=dict)

    def absorb(self, later: Self, most: int) -> None:
        """Adds later counts to these, keeping at most ``most`` clicks and participants."""
        self.impressions += later.impressions
        self.clicks += later.clicks
        self.clicked = dict(islice((self.clicked | later.clicked).items(), most))
        self.participants = dict(islice((later.participants | self.participants).items(), most))


def day_of(timestamp: float) -> date:
    """Returns the day in the project's time zone, whichever zone a request has activated."""
    moment = clock.to_datetime(timestamp)
    if timezone.is_aware(moment):
        moment = moment.astimezone(timezone.get_default_timezone())
    return moment.date()


def store(counts: PendingCounts) -> None:
    with transaction.atomic(using=router.db_for_write(Tally)):
        # In one order, so that two processes cannot each hold a row that the other needs.
        for day, name in sorted(counts.impressions.keys() | counts.clicks.keys()):
            which = {"day": day, "list_name": name}
            added = {
                "impressions": F("impressions") + counts.impressions[day, name],
                "clicks": F("clicks") + counts.clicks[day, name],
            }
            if not primary(Tally).filter(**which).update(**added):
                primary(Tally).bulk_create([Tally(**which)], ignore_conflicts=True)
                primary(Tally).filter(**which).update(**added)
        if counts.clicked or counts.participants:
            _store_customers(counts)


def _store_customers(counts: PendingCounts) -> None:
    oldest = min([*counts.clicked.values(), *counts.participants.values()])
    erasures = primary(Erasure).filter(timestamp__gte=oldest).order_by("timestamp")
    erased = dict(erasures.values_list("digest", "timestamp"))

    def is_kept(customer: str, timestamp: int) -> bool:
        return not erased or erased.get(keys.forgotten_key(customer), 0) < timestamp

    clicks = [(*click, at) for click, at in counts.clicked.items() if is_kept(click[0], at)]
    bulk_insert(Click, ("customer", "product", "list_name", "timestamp"), clicks)
    share = holdout.share()
    seen = [(key, share, at) for key, at in sorted(counts.participants.items()) if is_kept(key, at)]
    bulk_insert(Participant, ("customer", "share", "timestamp"), seen, ignore_conflicts=True)


class _Buffer:
    """One tenant's counts in this process, and the timer that will store them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.counts = PendingCounts()
        self.timer: threading.Timer | None = None

    @contextmanager
    def changing(self) -> Iterator[PendingCounts]:
        """Locks the counts for a change, and starts the timer that will store them."""
        with self.lock:
            yield self.counts
            # A shop's tests get no timer, as its thread would not see their database.
            if self.timer is None and not under_test() and not runners.in_memory():
                timer = threading.Timer(FLUSH_SECONDS, for_another_thread(_flush_in_thread))
                timer.daemon = True
                # If no thread can be started, the list is still served; the next one tries again.
                with suppress(RuntimeError):
                    timer.start()
                    self.timer = timer


_buffers: dict[tenants.Tenant, _Buffer] = {}


def _buffer() -> _Buffer:
    tenant = tenants.current()
    return _buffers.get(tenant) or _buffers.setdefault(tenant, _Buffer())


def on_list_served(sender: Any, customer: str | None, request: Any, **kwargs: Any) -> None:
    """Counts an impression, once even if a page shows the list in two places."""
    memory, shown = memory_of(request), (sender.name, customer)
    if conf.results and memory and shown not in memory.impressions:
        memory.impressions.add(shown)
        is_tracked = customer and (request is None or may_track(request))
        count_impression(sender.name, customer if is_tracked else None)


def count_impression(list_name: str, customer: str | None) -> None:
    now = clock.now()
    with _buffer().changing() as counts:
        counts.impressions[day_of(now), list_name] += 1
        takes_part = list_name in holdout.AFFECTED_LISTS and holdout.share()
        if customer and takes_part and len(counts.participants) < MAX_WAITING:
            counts.participants.setdefault(customer, now)


def record_click(customer: Any, product: Any, list_name: str) -> None:
    """Counts a click. ``product`` is an instance or a key, unused in a list of categories."""
    list_type = list_named(list_name)
    if not conf.results:
        return
    schema, now = get_shop().schema, clock.now()
    key = customer_key(schema, customer)
    products = product_keys(schema, [product]) if key and not list_type.holds_categories else []
    with _buffer().changing() as counts:
        counts.clicks[day_of(now), list_name] += 1
        if key and products and len(counts.clicked) < MAX_WAITING:
            counts.clicked[key, products[0], list_name] = now


def flush(**kwargs: Any) -> None:
    """Stores what this process has counted. If it cannot, the counts wait for the next time."""
    buffer = _buffer()
    with buffer.lock:
        counts, buffer.counts = buffer.counts, PendingCounts()
    try:
        if counts.impressions or counts.clicks:
            store(counts)
    except Error:
        logger.exception("Impressions and clicks could not be stored; they will be tried again.")
        with buffer.changing() as later:
            counts.absorb(later, MAX_WAITING)
            buffer.counts = counts


def _flush_in_thread() -> None:
    _buffer().timer = None  # First, so that whatever is counted from here on starts a new one.
    flush()


@atexit.register
def _flush_at_exit() -> None:
    for tenant, buffer in list(_buffers.items()):
        if buffer.timer is not None:
            buffer.timer.cancel()
            with tenants.switched_to(tenant):
                flush()


if hasattr(os, "register_at_fork"):
    # A forked worker inherits its parent's counts, but not the thread that would store them.
    os.register_at_fork(after_in_child=_buffers.clear)
