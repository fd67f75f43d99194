"""A tag's arguments, and the list that they stand for."""

from dataclasses import dataclass, replace
from typing import Any, Self

from django.core import signing
from django.http import HttpRequest

from django_recs.cache_protection import keep_private
from django_recs.conf import MAX_PRODUCTS
from django_recs.serving import caller
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest, list_named
from django_recs.shop import get_shop
from django_recs.shop.arguments import BadArgument, as_list, item_key, product_keys

_SALT = "django_recs.fragment"
# The product of a list of companions whose tag names none: the caller's cart.
_CART = object()


@dataclass(frozen=True, kw_only=True)
class TagOptions:
    """The list that a tag asks for, and how it is to be shown."""

    asked: ListRequest
    title: str | None
    template: str

    @classmethod
    def parse(
        cls,
        name: str,
        title: str | None = None,
        template: str = "django_recs/list.html",
        **arguments: Any,
    ) -> Self:
        list_type = list_named(name)
        if list_type.product == "required" and not list_type.finds_alternatives:
            arguments.setdefault("product", _CART)
        for number in ("limit", "offset"):
            if isinstance(text := arguments.get(number), str) and text.isdecimal():
                arguments[number] = int(text)
        # These come from the page's request, and never from its template.
        caller_unknown: dict[str, Any] = {"customer": None, "request": None, "own_request": False}
        asked = ListRequest(list_type=list_type, **caller_unknown, **arguments)
        return cls(asked=asked, title=title, template=template)

    @property
    def name(self) -> str:
        return self.asked.list_type.name

    @property
    def is_personal(self) -> bool:
        return self.asked.list_type.is_personal or self.asked.product is _CART

    def recommendations(
        self, request: HttpRequest | None, *, personal: bool
    ) -> list[Recommendation]:
        """With ``personal`` false, the list that any visitor would get."""
        # NumPy loads with the first list, and not with the tags.
        from django_recs.serving.serve import serve

        asked, customer = self.asked, None
        product: Any = () if asked.product is _CART else asked.product
        if self.is_personal and request is not None:
            if not personal:
                request = caller.on_behalf(request)
            elif asked.product is not _CART:
                customer = caller.customer_of(request)
            elif product := caller.cart_of(request):
                keep_private(request)
        # A page must render whatever its cart holds: the first products steer, all are left out.
        products = as_list(product)
        surplus = [] if asked.list_type.holds_categories else products[MAX_PRODUCTS:]
        asked = replace(
            asked,
            customer=customer,
            product=products[:MAX_PRODUCTS],
            exclude=[*as_list(asked.exclude), *surplus],
            request=request,
            own_request=personal,
        )
        return serve(asked).recommendations

    def signed(self) -> str:
        """Signed, so that a browser cannot name a template or a title of its own."""
        asked, schema = self.asked, get_shop().schema
        category_model = schema.category.model if schema.category else None

        def categories(given: Any) -> list[str]:
            return [item_key(category_model, one) or "-" for one in as_list(given)]

        def products(given: Any) -> list[str]:
            return product_keys(schema, as_list(given))[:MAX_PRODUCTS]

        items = categories if asked.list_type.holds_categories else products
        values = {
            "name": self.name,
            "product": None if asked.product is _CART else products(asked.product),
            "exclude": items(asked.exclude),
            "category": next(iter(categories(asked.category)), None),
            "limit": asked.limit,
            "offset": asked.offset,
            "title": None if self.title is None else str(self.title),
            "template": self.template,
        }
        return signing.Signer(salt=_SALT).sign_object(values, compress=True)

    @classmethod
    def from_signed(cls, text: str) -> Self:
        try:
            values = signing.Signer(salt=_SALT).unsign_object(text)
        except signing.BadSignature:
            raise BadArgument("The list's signature is not valid.") from None
        if values["product"] is None:
            del values["product"]
        return cls.parse(**values)
