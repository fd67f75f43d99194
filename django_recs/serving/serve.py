"""From a ``ListRequest`` to its list."""

import logging
from dataclasses import replace

from django.db import DatabaseError

from django_recs.cache_protection import in_public_stream, keep_private
from django_recs.conf import MAX_PRODUCTS, conf
from django_recs.db.guard import savepoint
from django_recs.request_memory import memory_of
from django_recs.results.counting import count_impression
from django_recs.serving import caller, visit
from django_recs.serving.arranging import arrange
from django_recs.serving.candidates import ResolvedRequest
from django_recs.serving.filling import Filled
from django_recs.serving.reading import Events, ServingState, choose_alias, read
from django_recs.serving.request import ListRequest
from django_recs.serving.snapshot import last_revision
from django_recs.shop import Shop, get_shop
from django_recs.shop.arguments import BadArgument, as_list, customer_key, item_key, product_keys
from django_recs.storage.parts import MissingPart

logger = logging.getLogger("django_recs")


def serve(asked: ListRequest) -> Filled:
    """Raises only for a bad argument. After any other error the page gets the best list left."""
    if in_public_stream():
        asked = replace(asked, customer=None, own_request=False)
    try:
        shop = get_shop()
        alias = choose_alias(memory_of(asked.request))
        try:
            with savepoint(alias):
                return _serve(shop, asked, alias, use_our_tables=True)
        except (DatabaseError, MissingPart):
            logger.exception("The list %s is served without the build.", asked.list_type.name)
        with savepoint(alias):
            return _serve(shop, asked, alias, use_our_tables=False)
    except BadArgument:
        raise
    except Exception:
        logger.exception("The list %s could not be served.", asked.list_type.name)
        return Filled()


def prepare(
    shop: Shop, asked: ListRequest, alias: str | None = None, *, use_our_tables: bool = True
) -> tuple[ResolvedRequest, ServingState]:
    memory = memory_of(asked.request)
    customer = customer_key(shop.schema, asked.customer) if asked.list_type.is_personal else None
    reading = (
        read(customer, memory, alias) if use_our_tables else ServingState(revision=last_revision())
    )
    return _question(shop, asked, customer, reading), reading


def _serve(shop: Shop, asked: ListRequest, alias: str, *, use_our_tables: bool) -> Filled:
    question, reading = prepare(shop, asked, alias, use_our_tables=use_our_tables)
    filled = arrange(shop, asked, question, reading).filled
    filled.anchors = question.anchors
    # Outside a request, as for an e-mail, nobody is known to see the list.
    if conf.results and filled.recommendations and memory_of(asked.request):
        count_impression(asked.list_type.name, question.customer)
    return filled


def _question(
    shop: Shop, asked: ListRequest, customer: str | None, reading: ServingState
) -> ResolvedRequest:
    schema = shop.schema
    category_model = schema.category.model if schema.category else None
    known = reading.snapshot.keys.product_positions if reading.snapshot else ()
    given, cart = as_list(asked.product), []
    if len(given) > MAX_PRODUCTS:
        raise BadArgument(f"A list takes at most {MAX_PRODUCTS} products, not {len(given)}.")
    events = reading.events if customer else Events()
    if asked.list_type.is_personal and asked.own_request and asked.request is not None:
        cart = caller.cart_of(asked.request, known)
        if viewed := visit.read(asked.request):
            events = events.with_visit(viewed)
    if customer or cart or events.products:
        keep_private(asked.request)
    anchors = list(dict.fromkeys([*product_keys(schema, given, known), *cart]))
    if asked.list_type.name == "categories":
        excluded = [item_key(category_model, item) or "" for item in as_list(asked.exclude)]
    else:
        excluded = [*anchors, *product_keys(schema, as_list(asked.exclude), known)]
    category = None
    if asked.category is not None and asked.category != "":
        if schema.category is None or asked.list_type.name == "categories":
            raise BadArgument(
                "category= narrows a list of products, in a shop with category_field."
            )
        category = item_key(category_model, asked.category) or ""
    return ResolvedRequest(
        name=asked.list_type.name,
        customer=customer,
        events=events,
        anchors=anchors[:MAX_PRODUCTS],
        page_products=anchors[: len(given)],
        excluded=frozenset(excluded),
        category=category,
        subcategories=tuple(map(str, shop.get_subcategories(category))) if category else (),
    )
