"""The app puts this first in ``MIDDLEWARE`` itself: privacy must not hang on a set-up step."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import sync_and_async_middleware

from django_recs import cache_protection
from django_recs.db import tenants
from django_recs.mirror.receivers import sync_changes
from django_recs.request_memory import RequestMemory, current


@sync_and_async_middleware
def request_scope(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    """Keeps personal pages out of caches, and syncs the orders that the request has saved."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        cache_protection.watch(request)
        token = current.set(memory := RequestMemory())
        try:
            return cache_protection.protect(request, get_response(request))
        finally:
            current.reset(token)
            _sync_orders(memory)

    async def handle_async(request: HttpRequest) -> HttpResponseBase:
        cache_protection.watch(request)
        token = current.set(memory := RequestMemory())
        try:
            return cache_protection.protect(request, await get_response(request))
        finally:
            current.reset(token)
            if memory.touched_orders:
                await sync_to_async(_sync_orders)(memory)

    return handle_async if iscoroutinefunction(get_response) else handle


def _sync_orders(memory: RequestMemory) -> None:
    for (tenant, alias), orders in memory.touched_orders.items():
        with tenants.switched_to(tenant):
            sync_changes(alias, orders)
