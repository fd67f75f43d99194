"""What one request remembers, so that it does no piece of work twice."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest

from django_recs.db import tenants

# A request that lives longer than this, such as a stream, reads afresh.
_READINGS_LIFETIME = 2.0

_outdated_at = 0.0


@dataclass(kw_only=True)
class RequestMemory:
    """The middleware makes one for each request. ``memory_of`` finds it."""

    # Keys of orders saved outside a transaction, by tenant and database; synced at the end.
    touched_orders: dict[tuple[tenants.Tenant, str], set[Any]] = field(default_factory=dict)
    # The database that this request reads our tables from.
    alias: str = ""
    # Lists that count as shown already, each with the customer whom it was for.
    impressions: set[tuple[str, str | None]] = field(default_factory=set)
    _readings: dict[tenants.Tenant, dict[str | None, Any]] = field(default_factory=dict)
    _read_at: float = 0.0

    @property
    def readings(self) -> dict[str | None, Any]:
        """What was read for each customer, so that a page with several lists reads it once."""
        now = time.perf_counter()
        if self._read_at <= max(_outdated_at, now - _READINGS_LIFETIME):
            self._readings, self._read_at = {}, now
        return self._readings.setdefault(tenants.current(), {})


current: ContextVar[RequestMemory | None] = ContextVar("django_recs_memory", default=None)


def memory_of(request: HttpRequest | None) -> RequestMemory | None:
    """The running request's memory, or one kept on a request that no middleware has seen."""
    if (memory := current.get()) is not None or request is None:
        return memory
    kept: RequestMemory = vars(request).setdefault("_recs_memory", RequestMemory())
    return kept


def outdate_readings() -> None:
    """Called on a write, so that a list later in the same request sees it."""
    global _outdated_at
    _outdated_at = time.perf_counter()
