"""The limit on events and clicks, which anyone may send and which each cost a write."""

from typing import Any

from rest_framework.settings import api_settings
from rest_framework.throttling import SimpleRateThrottle

from django_recs.conf import EVENT_RATE
from django_recs.serving.caller import customer_of
from django_recs.shop import get_shop, keys
from django_recs.shop.arguments import customer_key


class EventThrottle(SimpleRateThrottle):
    """Counts by customer, and visitors by address. It takes Django's request as well as DRF's."""

    rate = EVENT_RATE

    def get_cache_key(self, request: Any, view: Any) -> str:
        customer = customer_key(get_shop().schema, customer_of(request))
        caller = f"customer {customer}" if customer else self.get_ident(request)
        return f"django_recs_events_{keys.caller_key(caller)}"

    def get_ident(self, request: Any) -> str:
        # The caller writes X-Forwarded-For, unless the project says how many proxies add to it.
        if api_settings.NUM_PROXIES is None:
            return str(request.META.get("REMOTE_ADDR"))
        return str(super().get_ident(request))
