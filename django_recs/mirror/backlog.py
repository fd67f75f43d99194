"""Finishes, on one thread, what a request could not do because our tables were locked or missing.

One thread and so one connection: a thread for each checkout would use up the database's
connections during a long lock.
"""

import atexit
import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.db import connections

from django_recs import scheduling
from django_recs.internals import under_test
from django_recs.mirror.sync import sync_orders
from django_recs.privacy import forgetting
from django_recs.scheduling import runners
from django_recs.shop import get_shop

logger = logging.getLogger("django_recs")

RETRY_EVERY = 1.0
# After one wait for a lock, callers come straight here for this long, or until the lock is gone.
BYPASS_SECONDS = 5.0
# How long a process that is ending waits for its backlog.
EXIT_SECONDS = 2.0
# Orders beyond these are left to the rebuild, which reconciles.
MAX_ORDERS = 2000


@dataclass
class _Work:
    # Keys by database alias.
    orders: dict[str, set[Any]] = field(default_factory=dict)
    # Deleted customers, each with the orders that were theirs.
    customers: dict[str, Collection[str]] = field(default_factory=dict)


_guard = threading.Lock()
_waiting = _Work()
_thread: threading.Thread | None = None
_locked_until = 0.0


def tables_are_locked() -> bool:
    return time.monotonic() < _locked_until and runners.other_threads_see_our_data()


def note_lock() -> None:
    global _locked_until
    if runners.other_threads_see_our_data():
        _locked_until = time.monotonic() + BYPASS_SECONDS


def add_orders(alias: str, orders: Collection[Any]) -> None:
    _add(_Work(orders={alias: set(orders)}))


def add_deleted_customer(customer: str, orders: Collection[str]) -> None:
    _add(_Work(customers={customer: orders}))


def _add(work: _Work) -> None:
    global _thread
    if not runners.other_threads_see_our_data():
        return
    with _guard:
        _waiting.customers.update(work.customers)
        for alias, orders in work.orders.items():
            kept = _waiting.orders.setdefault(alias, set())
            if len(kept) + len(orders) <= MAX_ORDERS:
                kept.update(orders)
        if _thread is None or not _thread.is_alive():
            _thread = threading.Thread(target=_drain, name=runners.THREAD_NAME, daemon=True)
            _thread.start()


def _take() -> _Work | None:
    global _waiting, _thread
    with _guard:
        work, _waiting = _waiting, _Work()
        if work.orders or work.customers:
            return work
        _thread = None
        return None


def _drain() -> None:
    global _locked_until
    try:
        while (work := _take()) is not None:
            try:
                _do(work)
            except Exception:
                logger.debug("Our tables still cannot be written.", exc_info=True)
                connections.close_all()
                # A retry would write into the database of a later test.
                if not under_test():
                    _add(work)
                    time.sleep(RETRY_EVERY)
                    continue
            _locked_until = 0.0
    finally:
        connections.close_all()


def _do(work: _Work) -> None:
    for customer, theirs in work.customers.items():
        forgetting.forget(customer, theirs, announce=lambda: None)
    # Once for all, and also for one whose rows went in time but who could not be announced.
    if work.customers:
        forgetting.announce()
    for alias, orders in work.orders.items():
        # The fault may be the Shop class's, and is logged already. The rebuild reconciles.
        with suppress(Exception):
            sync_orders(get_shop(), orders, alias)
    if work.orders:
        scheduling.request_rebuild()


@atexit.register
def _finish_before_exit() -> None:
    if (thread := _thread) is not None:
        thread.join(EXIT_SECONDS)
