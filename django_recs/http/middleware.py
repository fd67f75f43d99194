"""The app puts this first in ``MIDDLEWARE`` itself: privacy must not hang on a set-up step."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import sync_and_async_middleware

from django_recs.http import caching
from django_recs.http.memory import RequestMemory, current


@sync_and_async_middleware
def request_scope(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    """Sets the visitor's cookie, keeps personal pages out of caches, and syncs saved orders."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        caching.watch(request)
        token = current.set(memory := RequestMemory())
        try:
            return _finish(request, get_response(request), memory)
        finally:
            current.reset(token)
            for work in memory.after_view:
                work()

    async def handle_async(request: HttpRequest) -> HttpResponseBase:
        caching.watch(request)
        token = current.set(memory := RequestMemory())
        try:
            return _finish(request, await get_response(request), memory)
        finally:
            current.reset(token)
            for work in memory.after_view:
                await sync_to_async(work)()

    return handle_async if iscoroutinefunction(get_response) else handle


def _finish(
    request: HttpRequest, response: HttpResponseBase, memory: RequestMemory
) -> HttpResponseBase:
    if memory.visit and memory.visit.must_send_cookie:
        memory.visit.send_cookie(request, response)
        caching.keep_private(request)
    return caching.protect(request, response)
