"""What one request remembers, so that it does no piece of work twice."""

import time
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest

from django_recs.db import tenants
from django_recs.http.visitor import Visit

# A request that lives longer than this, such as a stream, reads afresh.
_STATE_LIFETIME = 2.0

_invalidated_at = 0.0


@dataclass(kw_only=True)
class RequestMemory:
    """The middleware makes one for each request. ``memory_of`` finds it."""

    # Orders that were saved outside a transaction, by tenant and database.
    touched_orders: dict[Hashable, set[Any]] = field(default_factory=dict)
    # What the middleware runs once the view is done.
    after_view: list[Callable[[], None]] = field(default_factory=list)
    # The database that this request reads our tables from.
    alias: str = ""
    # Lists that count as shown already, each with the customer whom it was for.
    impressions: set[tuple[str, str | None]] = field(default_factory=set)
    # None until something asks who the visitor is.
    visit: Visit | None = None
    _states: dict[tenants.Tenant, dict[Hashable, Any]] = field(default_factory=dict)
    _read_at: float = 0.0

    @property
    def states(self) -> dict[Hashable, Any]:
        """What was read for each caller, so that a page with several lists reads it once."""
        now = time.perf_counter()
        if self._read_at <= max(_invalidated_at, now - _STATE_LIFETIME):
            self._states, self._read_at = {}, now
        return self._states.setdefault(tenants.current(), {})


current: ContextVar[RequestMemory | None] = ContextVar("django_recs_memory", default=None)


def memory_of(request: HttpRequest | None) -> RequestMemory | None:
    """The running request's memory, or one kept on a request that no middleware has seen."""
    memory = current.get()
    if memory is None and request is not None:
        memory = vars(request).setdefault("_recs_memory", RequestMemory())
    return memory


def visit_of(request: HttpRequest) -> Visit:
    memory = memory_of(request)
    assert memory
    memory.visit = memory.visit or Visit.of(request)
    return memory.visit


def end_visit(request: HttpRequest | None, **kwargs: Any) -> None:
    """Receives ``user_logged_out``."""
    if request is not None:
        visit_of(request).end()


def invalidate_cached_state() -> None:
    """Called on a write, so that a list later in the same request sees it."""
    global _invalidated_at
    _invalidated_at = time.perf_counter()
