"""The limits on events and clicks, which anyone may send and which each cost a write."""

import time
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from django.core.cache import cache
from rest_framework.settings import api_settings
from rest_framework.throttling import BaseThrottle

from django_recs.conf import EVENTS_PER_ADDRESS, EVENTS_PER_CALLER, EVENTS_PER_PROXY
from django_recs.http.caller import customer_of
from django_recs.http.memory import visit_of
from django_recs.shop import get_shop, keys
from django_recs.shop.arguments import customer_key

MINUTE = 60


class EventThrottle(BaseThrottle):
    """Counts by caller, by address and by proxy. It takes Django's request as well as DRF's.

    A flood can forge ids, and perhaps addresses, so each limit stands behind the one before.
    """

    def allow_request(self, request: Any, view: Any) -> bool:
        for name, limit in self._limits(request):
            key = f"django_recs_events_{keys.caller_key(name)}"
            now = time.time()
            started, count = cache.get(key, (0, 0))
            if not 0 <= now - started < MINUTE:
                started, count = now, 0
            if count >= limit:
                return False
            cache.set(key, (started, count + 1), MINUTE)
        return True

    def wait(self) -> float:
        return MINUTE

    def _limits(self, request: Any) -> list[tuple[str, int]]:
        peer = request.META.get("REMOTE_ADDR") or ""
        address = peer
        if api_settings.NUM_PROXIES is not None:
            address = peer = self.get_ident(request) or ""
        elif _is_own_proxy(peer):
            # The last entry is the one that the proxy wrote.
            address = request.headers.get("X-Forwarded-For", peer).rpartition(",")[2].strip()
        limits = [(f"address {address}", EVENTS_PER_ADDRESS), (f"peer {peer}", EVENTS_PER_PROXY)]
        customer = customer_key(get_shop().schema, customer_of(request))
        caller = customer or visit_of(request).key
        if caller:
            limits.insert(0, (f"caller {caller}", EVENTS_PER_CALLER))
        return limits


def _is_own_proxy(peer: str) -> bool:
    """Whether the connection came from the shop's own network, or over a Unix socket."""
    with suppress(ValueError):
        return not ip_address(peer).is_global
    return True
