"""From a ``ListRequest`` to its list: read, rank, apply the rules, keep what the shop shows."""

import logging
from dataclasses import replace

from django.db import DatabaseError

from django_recs.cache_protection import in_public_stream, keep_private
from django_recs.db.guard import savepoint
from django_recs.lists import TRENDING
from django_recs.request_memory import memory_of
from django_recs.serving import holdout
from django_recs.serving.categories import CategoryIndex
from django_recs.serving.fallback_ranker import FallbackRanker
from django_recs.serving.filling import ServedList, fill
from django_recs.serving.model_ranker import ModelRanker
from django_recs.serving.request import ListRequest
from django_recs.serving.resolving import ResolvedRequest, resolve
from django_recs.serving.rules.limits import CategoryLimits
from django_recs.serving.rules.ordering import in_rule_order
from django_recs.serving.state import ServingState, choose_alias, read_state
from django_recs.serving.visibility import VisibleItems
from django_recs.shop import Shop, get_shop
from django_recs.shop.arguments import BadArgument, customer_key
from django_recs.signals import list_served
from django_recs.storage.live import Activity
from django_recs.storage.parts import MissingPart

logger = logging.getLogger("django_recs")


def serve(asked: ListRequest) -> ServedList:
    """Raises only for a bad argument. After any other error the page gets the best list left."""
    if in_public_stream():
        asked = replace(asked, customer=None, own_request=False)
    try:
        served = make_list(asked)
        # Outside a request, as for an e-mail, nobody is known to see the list.
        if served.recommendations and memory_of(asked.request):
            list_served.send(asked.list_type, customer=_customer(asked), request=asked.request)
        return served
    except BadArgument:
        raise
    except Exception:
        logger.exception("The list %s could not be served.", asked.list_type.name)
        return ServedList()


def make_list(asked: ListRequest) -> ServedList:
    """Does not count as shown, and lets errors through: the console's preview reports them."""
    shop, memory, customer = get_shop(), memory_of(asked.request), _customer(asked)
    alias = choose_alias(memory)
    try:
        with savepoint(alias):
            return _make(shop, asked, customer, read_state(customer, memory, alias))
    except (DatabaseError, MissingPart):
        logger.exception("The list %s is served without the build.", asked.list_type.name)
    with savepoint(alias):
        return _make(shop, asked, customer, ServingState())


def _customer(asked: ListRequest) -> str | None:
    return customer_key(get_shop().schema, asked.customer) if asked.list_type.is_personal else None


def _make(shop: Shop, asked: ListRequest, customer: str | None, state: ServingState) -> ServedList:
    known = state.snapshot.keys.product_positions if state.snapshot else ()
    resolved = resolve(shop, asked, customer, state.activity, known)
    if customer or resolved.cart or resolved.activity.products:
        keep_private(asked.request)
    index = CategoryIndex(shop, state.snapshot)
    effects = state.revision.rules.effects(asked.list_type, resolved.page_products)
    ranked_for, is_held_out = resolved, holdout.applies(asked.list_type, customer)
    if is_held_out:
        ranked_for = _as_a_visitor(resolved)
    if asked.list_type.finds_new_items and (is_held_out or effects.has_pins):
        # Best sellers and pins take no account of what the customer has.
        resolved = replace(resolved, excluded=resolved.excluded | _already_had(resolved, index))
    ranker = (
        ModelRanker(ranked_for, state)
        if state.snapshot
        else FallbackRanker(shop, ranked_for, state)
    )
    count = asked.offset + asked.limit
    candidates = ranker.candidates(depth=2 * count + len(resolved.excluded) + effects.depth)
    candidates = in_rule_order(candidates, effects, index, resolved)
    visible = VisibleItems(shop, asked.request, resolved, with_categories=effects.has_limits)
    served = fill(resolved, ranker, candidates, visible, CategoryLimits(effects, resolved), count)
    del served.recommendations[: asked.offset], served.candidates[: asked.offset]
    return served


def _already_had(resolved: ResolvedRequest, index: CategoryIndex) -> set[str]:
    products = {*resolved.activity.bought(), *resolved.anchors}
    return index.of_any(products) if resolved.list_type.holds_categories else products


def _as_a_visitor(resolved: ResolvedRequest) -> ResolvedRequest:
    """The request that gives best sellers, for a customer who is held out."""
    list_type = resolved.list_type if resolved.list_type.holds_categories else TRENDING
    return replace(
        resolved, list_type=list_type, customer=None, activity=Activity(), page_products=[], cart=[]
    )
