"""What we remember for the length of one request."""

import sys
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from django.http import HttpRequest

# A request that lives longer than this, such as a stream, reads afresh.
_READINGS_LIFETIME = 2.0

_outdated_at = 0.0


@dataclass(kw_only=True)
class Scope:
    request: HttpRequest
    # The response holds something of one customer's, and no cache may keep it.
    private: bool = False
    # Keys of orders saved outside a transaction, by database alias; synced once, at the end.
    touched_orders: dict[str, set[Any]] = field(default_factory=dict)
    # The database that this request reads our tables from.
    alias: str = ""
    _readings: dict[str | None, Any] = field(default_factory=dict)
    _read_at: float = 0.0

    @property
    def readings(self) -> dict[str | None, Any]:
        """What was read for each customer, so that a page with several lists reads it once."""
        now = time.perf_counter()
        if self._read_at <= max(_outdated_at, now - _READINGS_LIFETIME):
            self._readings, self._read_at = {}, now
        return self._readings

    def keep_private(self) -> None:
        self.private = True
        # Django's cache middleware and cache_page decide before our middleware sees the response.
        self.request._cache_update_cache = False  # type: ignore[attr-defined]


current: ContextVar[Scope | None] = ContextVar("django_recs_scope", default=None)


def scope_of(request: HttpRequest | None) -> Scope | None:
    """The running request's scope, or one kept on a request that no middleware has seen."""
    if (scope := current.get()) is not None or request is None:
        return scope
    request = getattr(request, "_request", request)
    kept: Scope = vars(request).setdefault("_recs_scope", Scope(request=request))
    return kept


def outdate_readings() -> None:
    """Called on a write, so that a list later in the same request sees it."""
    global _outdated_at
    _outdated_at = time.perf_counter()


def inside_cached_fragment() -> bool:
    """Only the call stack tells, through includes, blocks and other tags. Look-alikes count."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "render" and "CacheNode." in frame.f_code.co_qualname:
            return True
        frame = frame.f_back
    return False
