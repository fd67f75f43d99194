"""A visitor's views and carts. They live in the session, and in none of our tables."""

from typing import Any

from django_recs.shop import clock

SESSION_KEY = "django_recs_visit"
MAX_EVENTS = 30
LIFETIME = 86_400

# A product's key, the kind of event, and its timestamp.
Event = tuple[str, int, int]


def read(request: Any) -> list[Event]:
    stored = getattr(request, "session", {}).get(SESSION_KEY)
    if not stored:
        return []
    since = clock.now() - LIFETIME
    return [(product, kind, timestamp) for product, kind, timestamp in stored if timestamp >= since]


def add(request: Any, product: str, kind: int) -> None:
    if hasattr(request, "session"):
        others = [event for event in read(request) if event[:2] != (product, kind)]
        request.session[SESSION_KEY] = [*others, (product, kind, clock.now())][-MAX_EVENTS:]
