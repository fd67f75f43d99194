"""What we remember for the length of one request."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest


@dataclass(kw_only=True)
class Scope:
    request: HttpRequest
    # The response holds something of one customer's, and no cache may keep it.
    private: bool = False
    # What was read for each customer, so that a page with several lists reads it once.
    readings: dict[str, Any] = field(default_factory=dict)
    # Keys of orders saved outside a transaction, by database alias; synced once, at the end.
    touched_orders: dict[str, set[Any]] = field(default_factory=dict)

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
    return vars(request).setdefault("_recs_scope", Scope(request=request))  # type: ignore[no-any-return]


def forget_readings(request: HttpRequest | None = None) -> None:
    if scope := scope_of(request):
        scope.readings.clear()
