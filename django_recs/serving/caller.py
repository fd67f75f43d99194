"""Who is calling, as the ``Shop`` class tells it. A bug there makes them a visitor."""

import logging
from collections.abc import Container
from copy import copy
from typing import Any

from django.apps import apps
from django.db import router
from django.http import HttpRequest

from django_recs.db.guard import savepoint
from django_recs.internals import unwrapped
from django_recs.shop import get_shop
from django_recs.shop.arguments import as_list, customer_key, product_keys

logger = logging.getLogger("django_recs")


def customer_of(request: HttpRequest) -> Any:
    try:
        shop = get_shop()
        with savepoint(router.db_for_read(shop.schema.customer_model or shop.schema.line_model)):
            customer = shop.get_customer(request)
            return None if customer_key(shop.schema, customer) is None else customer
    except Exception:
        logger.exception("The shop could not tell who is calling; a visitor is assumed.")
        return None


def is_same_customer(one: Any, other: Any) -> bool:
    """Also if one is an address in other letters, or if both are visitors."""
    if one is other:
        return True
    schema = get_shop().schema
    return customer_key(schema, one) == customer_key(schema, other)


def cart_of(request: HttpRequest, parents: Container[str] = ()) -> list[str]:
    """The keys of the cart's products."""
    try:
        shop = get_shop()
        with savepoint(router.db_for_read(shop.schema.product_model)):
            return product_keys(shop.schema, as_list(shop.get_cart(request)), parents)
    except Exception:
        logger.exception("The shop could not tell what is in the cart; it is taken as empty.")
        return []


def on_behalf(request: HttpRequest, user: Any = None) -> HttpRequest:
    """A copy of the request as another user, or a visitor, would have made it."""
    theirs: Any = copy(unwrapped(request))
    if user is None and apps.is_installed("django.contrib.auth"):
        # Not at the top: without that app, its models cannot be imported.
        from django.contrib.auth.models import AnonymousUser

        user = AnonymousUser()
    theirs.user = user
    if hasattr(request, "session"):
        theirs.session = request.session.__class__()
    return theirs  # type: ignore[no-any-return]
