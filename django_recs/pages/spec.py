"""A tag's arguments, and the list that they stand for."""

from dataclasses import dataclass, replace
from typing import Any, Self

from django.core import signing
from django.http import HttpRequest

from django_recs.conf import MAX_PRODUCTS
from django_recs.scope import scope_of
from django_recs.serving import caller
from django_recs.serving.ask import (
    PERSONAL_LISTS,
    Ask,
    BadArgument,
    as_list,
    item_key,
    product_keys,
)
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.threads import off_the_event_loop
from django_recs.shop import get_shop

_SALT = "django_recs.fragment"
# As a tag's product: the caller's cart.
CART = object()


@dataclass(frozen=True, kw_only=True)
class Spec:
    name: str
    product: Any = None
    exclude: Any = ()
    category: Any = None
    limit: int = 10
    offset: int = 0
    title: str | None = None
    template: str = "django_recs/list.html"

    def __post_init__(self) -> None:
        self._ask()  # Checks the arguments.

    @property
    def is_personal(self) -> bool:
        return self.name in PERSONAL_LISTS or self.product is CART

    @off_the_event_loop
    def recommendations(
        self, request: HttpRequest | None, *, personal: bool
    ) -> list[Recommendation]:
        """With ``personal`` false, the list that any visitor would get."""
        from django_recs.serving.serve import serve

        customer = None
        product: Any = () if self.product is CART else self.product
        if self.is_personal and request is not None:
            if not personal:
                request = caller.on_behalf(request)
            elif self.product is not CART:
                customer = caller.customer_of(request)
            elif (product := caller.cart_of(request)) and (scope := scope_of(request)):
                scope.keep_private()
        # A page must render whatever its cart holds: the first products steer, all are left out.
        products = as_list(product)
        surplus = products[MAX_PRODUCTS:] if self.name != "categories" else []
        ask = replace(
            self._ask(),
            customer=customer,
            product=products[:MAX_PRODUCTS],
            exclude=[*as_list(self.exclude), *surplus],
            request=request,
            own_request=personal,
        )
        return serve(ask).recommendations

    @off_the_event_loop
    def signed(self) -> str:
        """Signed, so that a browser cannot name a template or a title of its own."""
        schema = get_shop().schema
        category_model = schema.category.model if schema.category else None

        def categories(given: Any) -> list[str]:
            return [item_key(category_model, one) or "-" for one in as_list(given)]

        def products(given: Any) -> list[str]:
            return product_keys(schema, as_list(given))[:MAX_PRODUCTS]

        values = {
            **vars(self),
            "product": None if self.product is CART else products(self.product),
            "exclude": (categories if self.name == "categories" else products)(self.exclude),
            "category": next(iter(categories(self.category)), None),
            "title": None if self.title is None else str(self.title),
        }
        return signing.Signer(salt=_SALT).sign_object(values, compress=True)

    @classmethod
    def from_signed(cls, text: str) -> Self:
        try:
            values = signing.Signer(salt=_SALT).unsign_object(text)
        except signing.BadSignature:
            raise BadArgument("The list's signature is not valid.") from None
        return cls(
            **{**values, "product": CART if values["product"] is None else values["product"]}
        )

    def _ask(self) -> Ask:
        return Ask(name=self.name, category=self.category, limit=self.limit, offset=self.offset)
