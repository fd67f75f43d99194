"""Turns a request's arguments into keys, and adds the caller's cart and visit."""

from collections.abc import Container
from dataclasses import dataclass

from django_recs.conf import MAX_PRODUCTS
from django_recs.lists import ListType
from django_recs.serving import caller, visit
from django_recs.serving.narrowing import Narrowing
from django_recs.serving.request import ListRequest
from django_recs.shop.arguments import BadArgument, as_list, category_key, product_keys
from django_recs.shop.schema import Schema
from django_recs.storage.live import Activity


@dataclass(frozen=True, kw_only=True, slots=True)
class ResolvedRequest:
    """A ``ListRequest`` in the keys that we store, which rankers and rules work with."""

    list_type: ListType
    customer: str | None
    activity: Activity
    page_products: list[str]
    cart: list[str]
    # Never to be shown. In a list of products, the page's and the cart's are among them.
    excluded: frozenset[str]
    narrowing: Narrowing
    fill: bool
    variety: bool

    @property
    def anchors(self) -> list[str]:
        """The products that steer the list."""
        return list(dict.fromkeys([*self.page_products, *self.cart]))[:MAX_PRODUCTS]

    @property
    def takes_any_item(self) -> bool:
        """Whether the list may hold an item that its ranker has no evidence for."""
        return self.fill and not self.list_type.holds_own_products


def resolve(
    schema: Schema,
    asked: ListRequest,
    customer: str | None,
    activity: Activity,
    narrowing: Narrowing,
    parents: Container[str],
) -> ResolvedRequest:
    """Keys in ``parents`` are known not to be variants."""
    if len(given := as_list(asked.product)) > MAX_PRODUCTS:
        raise BadArgument(f"A list takes at most {MAX_PRODUCTS} products, not {len(given)}.")
    page_products, cart = product_keys(schema, given, parents), []
    if asked.is_personal and asked.own_request and asked.request is not None:
        cart = caller.cart_of(asked.request, parents)
        activity = activity.with_events(visit.read(asked.request))
    if asked.list_type.holds_categories:
        excluded = [category_key(schema, item) or "" for item in as_list(asked.exclude)]
    else:
        excluded = [*page_products, *cart, *product_keys(schema, as_list(asked.exclude), parents)]
    return ResolvedRequest(
        list_type=asked.list_type,
        customer=customer,
        activity=activity,
        page_products=cart if asked.list_type.completes_cart and not given else page_products,
        cart=cart,
        excluded=frozenset(excluded),
        narrowing=narrowing,
        fill=asked.fill,
        variety=asked.variety,
    )
