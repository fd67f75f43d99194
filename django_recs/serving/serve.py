"""From an ``Ask`` to its list."""

import logging

from django.db import DatabaseError

from django_recs.conf import MAX_PRODUCTS, conf
from django_recs.db.guard import savepoint
from django_recs.results.counting import count_impression
from django_recs.scope import Scope, scope_of
from django_recs.serving import caller, visit
from django_recs.serving.arranging import arrange
from django_recs.serving.ask import (
    Ask,
    BadArgument,
    anchor_list,
    as_list,
    customer_key,
    item_key,
    product_keys,
)
from django_recs.serving.candidates import Question
from django_recs.serving.filling import Filled
from django_recs.serving.reading import Events, Reading, choose_alias, read
from django_recs.serving.snapshot import last_revision
from django_recs.serving.threads import off_the_event_loop
from django_recs.shop import Shop, get_shop
from django_recs.storage.parts import MissingPart

logger = logging.getLogger("django_recs")


@off_the_event_loop
def serve(ask: Ask) -> Filled:
    """Raises only for a bad argument. After any other error the page gets the best list left."""
    try:
        shop = get_shop()
        alias = choose_alias(scope_of(ask.request))
        try:
            with savepoint(alias):
                return _serve(shop, ask, alias, use_our_tables=True)
        except (DatabaseError, MissingPart):
            logger.exception("The list %s is served without the build.", ask.name)
        with savepoint(alias):
            return _serve(shop, ask, alias, use_our_tables=False)
    except BadArgument:
        raise
    except Exception:
        logger.exception("The list %s could not be served.", ask.name)
        return Filled()


def prepare(
    shop: Shop, ask: Ask, alias: str | None = None, *, use_our_tables: bool = True
) -> tuple[Question, Reading]:
    scope = scope_of(ask.request)
    customer = customer_key(shop.schema, ask.customer) if ask.is_personal else None
    reading = read(customer, scope, alias) if use_our_tables else Reading(revision=last_revision())
    return _question(shop, ask, customer, reading, scope), reading


def _serve(shop: Shop, ask: Ask, alias: str, *, use_our_tables: bool) -> Filled:
    question, reading = prepare(shop, ask, alias, use_our_tables=use_our_tables)
    filled = arrange(shop, ask, question, reading).filled
    filled.anchors = question.anchors
    # Outside a request, as for an e-mail, nobody is known to see the list.
    if conf.results and filled.recommendations and scope_of(ask.request):
        count_impression(ask.name, question.customer)
    return filled


def _question(
    shop: Shop, ask: Ask, customer: str | None, reading: Reading, scope: Scope | None
) -> Question:
    schema = shop.schema
    category_model = schema.category.model if schema.category else None
    known = reading.snapshot.keys.product_positions if reading.snapshot else ()
    given, cart = anchor_list(ask.product), []
    events = reading.events if customer else Events()
    if ask.is_personal and ask.own_request and ask.request is not None:
        cart = caller.cart_of(ask.request, known)
        if viewed := visit.read(ask.request):
            events = events.with_visit(viewed)
    if scope and (customer or cart or events.products):
        scope.keep_private()
    anchors = list(dict.fromkeys([*product_keys(schema, given, known), *cart]))
    if ask.name == "categories":
        excluded = [item_key(category_model, item) or "" for item in as_list(ask.exclude)]
    else:
        excluded = [*anchors, *product_keys(schema, as_list(ask.exclude), known)]
    category = None
    if ask.category is not None and ask.category != "":
        if schema.category is None or ask.name == "categories":
            raise BadArgument(
                "category= narrows a list of products, in a shop with category_field."
            )
        category = item_key(category_model, ask.category) or ""
    return Question(
        name=ask.name,
        customer=customer,
        events=events,
        anchors=anchors[:MAX_PRODUCTS],
        page_products=anchors[: len(given)],
        excluded=frozenset(excluded),
        category=category,
        subcategories=tuple(map(str, shop.get_subcategories(category))) if category else (),
    )
