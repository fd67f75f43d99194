"""Hands work with the database to another thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from django.db import connections

from django_recs.db import tenants

R = TypeVar("R")


def is_shared(alias: str) -> bool:
    """Whether another thread's connection would see what this one sees."""
    return not (is_in_memory(alias) or connections[alias].in_atomic_block)


def is_in_memory(alias: str) -> bool:
    connection: Any = connections[alias]
    return bool(connection.vendor == "sqlite" and connection.is_in_memory_db())


def start_beside(work: Callable[[], R], alias: str) -> Future[R]:
    """Starts work in a thread. It connects outside the project's pool, which may have no more."""

    @for_another_thread
    def in_thread() -> R:
        own = connections[alias]
        options = {**own.settings_dict["OPTIONS"]}
        options.pop("pool", None)
        own.settings_dict = {**own.settings_dict, "OPTIONS": options}
        return work()

    pool = ThreadPoolExecutor(1)
    started = pool.submit(in_thread)
    pool.shutdown(wait=False)
    return started


def ahead(work: Callable[[], R], alias: str) -> Callable[[], R]:
    """Returns a function that gives the work's result. It starts at once, if a thread can do it."""
    return start_beside(work, alias).result if is_shared(alias) else work


def for_another_thread(work: Callable[[], R]) -> Callable[[], R]:
    """The work, done for the current tenant. It then closes the connections that it opened."""

    def run() -> R:
        try:
            return work()
        finally:
            connections.close_all()

    return tenants.bound(run)
