"""The app puts this first in ``MIDDLEWARE`` itself: privacy must not hang on a set-up step."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django.utils.decorators import sync_and_async_middleware

from django_recs.mirror.receivers import sync_touched
from django_recs.scope import Scope, current

_SHARED_CACHE_HEADERS = ("Cache-Control", "Expires", "Surrogate-Control", "CDN-Cache-Control")


@sync_and_async_middleware
def request_scope(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def handle(request: HttpRequest) -> HttpResponseBase:
        scope = Scope(request=request)
        token = current.set(scope)
        try:
            return _finish(scope, get_response(request))
        finally:
            current.reset(token)
            _sync_orders(scope)

    async def handle_async(request: HttpRequest) -> HttpResponseBase:
        scope = Scope(request=request)
        token = current.set(scope)
        try:
            return _finish(scope, await get_response(request))
        finally:
            current.reset(token)
            if scope.touched_orders:
                await sync_to_async(_sync_orders)(scope)

    return handle_async if iscoroutinefunction(get_response) else handle


def forbid_caching(response: HttpResponseBase) -> None:
    for header in _SHARED_CACHE_HEADERS:
        del response[header]
    add_never_cache_headers(response)


def _finish(scope: Scope, response: HttpResponseBase) -> HttpResponseBase:
    if scope.private:
        forbid_caching(response)
    return response


def _sync_orders(scope: Scope) -> None:
    for alias, orders in scope.touched_orders.items():
        sync_touched(alias, orders)
