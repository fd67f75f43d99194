"""A visitor's views and carts. Their own lists read them from the session.

Builds learn from them too, under a random token that lasts for one visit.
"""

import re
import secrets
from typing import Any

from django_recs.models import InterestRow
from django_recs.shop import clock

SESSION_KEY = "django_recs_visit"
TOKEN_KEY = "django_recs_token"
MAX_EVENTS = 30
LIFETIME = clock.DAY
_CRAWLER = re.compile(r"bot\b|crawl|spider|slurp|preview|externalhit", re.IGNORECASE)

# A product's key, the kind of event, and its timestamp.
Event = tuple[str, int, int]


def read(request: Any) -> list[Event]:
    stored = getattr(request, "session", {}).get(SESSION_KEY)
    if not stored:
        return []
    since = clock.now() - LIFETIME
    return [(product, kind, timestamp) for product, kind, timestamp in stored if timestamp >= since]


def add(request: Any, events: list[Event]) -> list[InterestRow]:
    """Keeps the events in the session, and returns the rows that builds may learn from.

    A client that keeps no cookies would be a new visitor on every page. So nothing is stored of a
    visit until it goes on to another product.
    """
    if not hasattr(request, "session"):
        return []
    earlier = read(request)
    request.session[SESSION_KEY] = [*earlier, *events][-MAX_EVENTS:]
    if not earlier:
        forget_token(request)
    if not earlier or _CRAWLER.search(request.headers.get("User-Agent", "")):
        return []
    if TOKEN_KEY not in request.session:
        events = [*earlier, *events]
        if len({product for product, _, _ in events}) == 1:
            return []
        request.session[TOKEN_KEY] = secrets.token_hex(16)
    return [InterestRow("", "", request.session[TOKEN_KEY], *event) for event in events]


def forget_token(request: Any, **kwargs: Any) -> None:
    """Also called when a visitor signs in, as their session would tie the token to the account."""
    getattr(request, "session", {}).pop(TOKEN_KEY, None)
