"""Turns a request's arguments into keys, and adds the caller's cart and visit."""

from collections.abc import Container
from dataclasses import dataclass

from django_recs.conf import MAX_PRODUCTS
from django_recs.lists import ListType
from django_recs.serving import caller, visit
from django_recs.serving.request import ListRequest
from django_recs.shop import Shop
from django_recs.shop.arguments import BadArgument, as_list, item_key, product_keys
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
    # The category that the list is narrowed to, then those under it. None for no narrowing.
    categories: list[str] | None

    @property
    def anchors(self) -> list[str]:
        """The products that steer the list."""
        return list(dict.fromkeys([*self.page_products, *self.cart]))[:MAX_PRODUCTS]


def resolve(
    shop: Shop, asked: ListRequest, customer: str | None, activity: Activity, known: Container[str]
) -> ResolvedRequest:
    schema, list_type = shop.schema, asked.list_type
    if len(given := as_list(asked.product)) > MAX_PRODUCTS:
        raise BadArgument(f"A list takes at most {MAX_PRODUCTS} products, not {len(given)}.")
    page_products, cart = product_keys(schema, given, known), []
    if list_type.is_personal and asked.own_request and asked.request is not None:
        cart = caller.cart_of(asked.request, known)
        activity = activity.with_events(visit.read(asked.request))
    if list_type.holds_categories:
        excluded = [_category_key(shop, item) or "" for item in as_list(asked.exclude)]
    else:
        excluded = [*page_products, *cart, *product_keys(schema, as_list(asked.exclude), known)]
    return ResolvedRequest(
        list_type=list_type,
        customer=customer,
        activity=activity,
        page_products=page_products,
        cart=cart,
        excluded=frozenset(excluded),
        categories=_categories(shop, asked),
    )


def _categories(shop: Shop, asked: ListRequest) -> list[str] | None:
    if asked.category is None or asked.category == "":
        return None
    if shop.schema.category is None or asked.list_type.holds_categories:
        raise BadArgument("category= narrows a list of products, in a shop with category_field.")
    key = _category_key(shop, asked.category)
    return [key, *map(str, shop.get_subcategories(key))] if key else []


def _category_key(shop: Shop, category: object) -> str | None:
    return item_key(shop.schema.category.model if shop.schema.category else None, category)
