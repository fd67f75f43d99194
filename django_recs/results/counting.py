"""Counts in memory. A thread of each process adds the counts to the database every few seconds."""

import atexit
import logging
import os
import threading
from contextlib import suppress
from typing import Any

from django.db import Error, connections

from django_recs.conf import conf
from django_recs.db.threads import off_the_event_loop
from django_recs.internals import under_test
from django_recs.lists import LISTS
from django_recs.results.storing import Batch, store
from django_recs.scheduling import runners
from django_recs.serving import holdout
from django_recs.shop import clock, get_shop
from django_recs.shop.arguments import BadArgument, customer_key, product_keys

logger = logging.getLogger("django_recs")

FLUSH_SECONDS = 5.0
# While the database is away, no more than this many customers' events wait for it.
MAX_WAITING = 50_000


class _Buffer:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.batch = Batch()
        self.timer: threading.Timer | None = None

    def flush_soon(self) -> None:
        """Called with the lock held. A shop's tests get no thread: they flush for themselves."""
        if self.timer is None and not under_test() and not runners.in_memory():
            timer = threading.Timer(FLUSH_SECONDS, _flush_in_thread)
            timer.daemon = True
            # With no thread to be had, the list is still served, and the next one tries again.
            with suppress(RuntimeError):
                timer.start()
                self.timer = timer


_buffer = _Buffer()


def count_impression(list_name: str, customer: str | None) -> None:
    now = clock.now()
    with _buffer.lock:
        batch = _buffer.batch
        batch.impressions[now // Batch.PERIOD, list_name] += 1
        takes_part = customer and list_name in holdout.LISTS and holdout.share()
        if customer and takes_part and len(batch.participants) < MAX_WAITING:
            batch.participants.setdefault(customer, now)
        _buffer.flush_soon()


@off_the_event_loop
def record_click(customer: Any, product: Any, list_name: str) -> None:
    """Counts a click in a list. ``product`` is an instance or a key; for "categories", unused."""
    if list_name not in LISTS:
        raise BadArgument(f"There is no list {list_name!r}; there are {', '.join(LISTS)}.")
    if not conf.results:
        return
    schema, now = get_shop().schema, clock.now()
    key = customer_key(schema, customer)
    products = product_keys(schema, [product]) if key and list_name != "categories" else []
    with _buffer.lock:
        batch = _buffer.batch
        batch.clicks[now // Batch.PERIOD, list_name] += 1
        if key and products and len(batch.clicked) < MAX_WAITING:
            batch.clicked[key, products[0], list_name] = now
        _buffer.flush_soon()


def flush() -> None:
    """Stores what this process has counted. If it cannot, the counts wait for the next time."""
    with _buffer.lock:
        batch, _buffer.batch = _buffer.batch, Batch()
    if not (batch.impressions or batch.clicks):
        return
    try:
        store(batch)
    except Error:
        logger.exception("Impressions and clicks could not be stored; they will be tried again.")
        with _buffer.lock:
            batch.absorb(_buffer.batch, MAX_WAITING)
            _buffer.batch = batch


def _flush_in_thread() -> None:
    try:
        flush()
    finally:
        connections.close_all()
        with _buffer.lock:
            _buffer.timer = None
            if _buffer.batch.impressions or _buffer.batch.clicks:
                _buffer.flush_soon()


@atexit.register
def _flush_at_exit() -> None:
    if _buffer.timer is not None:
        _buffer.timer.cancel()
        flush()


if hasattr(os, "register_at_fork"):
    # A forked worker inherits its parent's counts, but not the thread that would store them.
    os.register_at_fork(after_in_child=_buffer.reset)
