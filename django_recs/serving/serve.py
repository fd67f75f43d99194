"""Serving's entrance, and the steps of every list. No fault gets past it to a page."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from django.core.exceptions import SynchronousOnlyOperation
from django.db import DatabaseError

from django_recs.db.guard import savepoint
from django_recs.http import caller
from django_recs.http.caching import in_public_stream, keep_private
from django_recs.http.memory import memory_of, visit_of
from django_recs.http.visitor import Visit
from django_recs.lists import LISTS
from django_recs.serving.apply_rules import apply_rules
from django_recs.serving.kinds import KINDS
from django_recs.serving.load import KeptItems, ServedList, load
from django_recs.serving.new_products import knowing
from django_recs.serving.read_state import (
    ServingState,
    choose_alias,
    read_state,
    state_without_our_tables,
)
from django_recs.serving.request import ListRequest
from django_recs.serving.resolve import narrowing_of, resolve
from django_recs.serving.rulebook import Rulebook
from django_recs.shop import get_shop
from django_recs.shop.arguments import BadArgument, customer_key
from django_recs.signals import list_served
from django_recs.storage.live import Activity

logger = logging.getLogger("django_recs")


def serve(asked: ListRequest) -> ServedList:
    """One list, for someone who is about to see it."""
    (served,) = serve_many([asked])
    # Outside a request, as for an e-mail, nobody is known to see the list.
    is_seen = served.recommendations and asked.list_type.name in LISTS and memory_of(asked.request)
    if served.ranked and is_seen:
        customer = served.ranked.resolved.customer
        list_served.send_robust(asked.list_type, customer=customer, request=asked.request)
    return served


def serve_many(requests: Sequence[ListRequest], kept: KeptItems | None = None) -> list[ServedList]:
    """Lists that differ only in ``customer`` and ``exclude``, in the queries of one.

    Raises only for the caller's own mistake. After any other error they get the best lists left.
    """
    if in_public_stream():
        request = requests[0].request and caller.OnBehalf(requests[0].request)
        requests = [replace(asked, customer=None, request=request) for asked in requests]
    try:
        return make_lists(requests, kept)
    except (BadArgument, SynchronousOnlyOperation):
        raise
    except Exception:
        # On a stand-in for the request, the shop may just miss what it reads of a real caller.
        is_stand_in = isinstance(requests[0].request, caller.OnBehalf)
        level, name = logging.WARNING if is_stand_in else logging.ERROR, requests[0].list_type.name
        logger.log(level, "The list %s could not be served.", name, exc_info=True)
        return [ServedList(reads_caller=True) for _ in requests]


def make_lists(
    requests: Sequence[ListRequest], kept: KeptItems | None = None, rules: Rulebook | None = None
) -> list[ServedList]:
    """Reads our tables, and runs the steps. The console sees its errors, and tries ``rules``."""
    first, memory = requests[0], memory_of(requests[0].request)
    schema, alias = get_shop().schema, choose_alias(memory)
    customers = [
        customer_key(schema, one.customer) if one.is_personal else None for one in requests
    ]
    try:
        with savepoint(alias):
            state = read_state(alias, memory, list(filter(None, customers)), _visit(first))
            if rules:
                state = replace(state, revision=replace(state.revision, rules=rules))
            return _run_steps(requests, customers, state, kept)
    except DatabaseError:
        logger.exception("The list %s is served without the build.", first.list_type.name)
    with savepoint(alias):
        return _run_steps(requests, customers, state_without_our_tables(alias), None)


def _run_steps(
    requests: Sequence[ListRequest],
    customers: Sequence[str | None],
    state: ServingState,
    kept: KeptItems | None,
) -> list[ServedList]:
    """Takes all the lists through each step together, so that a step is one query for them all."""
    shop, first, known = get_shop(), requests[0], state.snapshot.keys.product_positions
    request = caller.watched(first.request)

    # 1. Resolve: the arguments become keys, beside the caller's history and cart.
    narrowing = narrowing_of(shop, first, request, known)
    cart = caller.cart_of(first.request, known) if first.request and _is_own(first) else []
    lists = [
        resolve(
            shop.schema, asked, key, state.activities.get(key, Activity()), cart, narrowing, known
        )
        for asked, key in zip(requests, customers, strict=True)
    ]
    if cart or any(one.customer or one.activity.products for one in lists):
        keep_private(first.request)
    asked_about = [*lists[0].page_products, *(narrowing.selection or ())]
    effects = state.revision.rules.effects(first.list_type, lists[0].page_products)
    snapshot = state.snapshot.allowing(effects.allowed)
    state = replace(state, snapshot=knowing(asked_about, shop, snapshot, state.alias))

    kind = KINDS[first.list_type.ranks](shop, state, first, narrowing)
    visible = kind.visible_items(request, effects)
    visible = kept.or_else(visible, effects) if kept else visible

    # 2. Rank.
    ranked = kind.rank(lists, effects.depth)

    # 3. Apply the merchant's rules.
    ranked = [apply_rules(one, effects, state.snapshot) for one in ranked]

    # 4. Load the products, and keep those that the shop shows.
    served = load(ranked, effects, visible, kind.count)
    for one in served:
        kind.finish(one, visible, request)
        del one.recommendations[: first.offset], one.candidates[: first.offset]
        one.reads_caller = caller.was_read(request)
    return served


def _is_own(asked: ListRequest) -> bool:
    """Whether the request's own cart and visit count for the list."""
    return asked.is_personal and not isinstance(asked.request, caller.OnBehalf)


def _visit(asked: ListRequest) -> Visit | None:
    if asked.request is None or not _is_own(asked):
        return None
    visit = visit_of(asked.request)
    return visit if visit.id and caller.may_track(asked.request) else None
