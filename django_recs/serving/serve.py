"""Serving's entrance. No fault in making a list gets past it to a page."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from django.db import DatabaseError

from django_recs.cache_protection import in_public_stream
from django_recs.db.guard import savepoint
from django_recs.lists import LISTS
from django_recs.request_memory import memory_of
from django_recs.serving.filling import ServedList
from django_recs.serving.making import ListMaker
from django_recs.serving.request import ListRequest
from django_recs.serving.state import ServingState, choose_alias, read_state
from django_recs.serving.visibility import KeptItems
from django_recs.shop import get_shop
from django_recs.shop.arguments import BadArgument, customer_key
from django_recs.signals import list_served

logger = logging.getLogger("django_recs")


def serve(asked: ListRequest) -> ServedList:
    """One list, for someone who is about to see it."""
    (served,) = serve_many([asked])
    # Outside a request, as for an e-mail, nobody is known to see the list.
    if served.recommendations and asked.list_type.name in LISTS and memory_of(asked.request):
        customer = None if in_public_stream() else _customer(asked)
        list_served.send_robust(asked.list_type, customer=customer, request=asked.request)
    return served


def serve_many(requests: Sequence[ListRequest], kept: KeptItems | None = None) -> list[ServedList]:
    """Lists that differ only in ``customer`` and ``exclude``, in the queries of one.

    Raises only for a bad argument. After any other error the caller gets the best lists left.
    """
    if in_public_stream():
        requests = [replace(asked, customer=None, own_request=False) for asked in requests]
    try:
        return make_lists(requests, kept)
    except BadArgument:
        raise
    except Exception:
        logger.exception("The list %s could not be served.", requests[0].list_type.name)
        return [ServedList() for _ in requests]


def make_lists(requests: Sequence[ListRequest], kept: KeptItems | None = None) -> list[ServedList]:
    """Lets errors through, so that the console's preview can report them."""
    shop, memory = get_shop(), memory_of(requests[0].request)
    customers, alias = list(map(_customer, requests)), choose_alias(memory)
    try:
        with savepoint(alias):
            state = read_state([key for key in customers if key], memory, alias)
            return ListMaker(shop, state, kept).make(requests, customers)
    except (DatabaseError, LookupError):  # Such as a part of the build that is missing.
        logger.exception("The list %s is served without the build.", requests[0].list_type.name)
    with savepoint(alias):
        return ListMaker(shop, ServingState()).make(requests, customers)


def _customer(asked: ListRequest) -> str | None:
    return customer_key(get_shop().schema, asked.customer) if asked.is_personal else None
