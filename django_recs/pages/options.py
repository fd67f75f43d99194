"""A tag's arguments, and the list that they stand for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from django.core import signing
from django.http import HttpRequest

from django_recs.conf import MAX_PRODUCTS
from django_recs.serving import caller
from django_recs.serving.narrowing import read_selection
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest, list_named
from django_recs.shop import get_shop
from django_recs.shop.arguments import BadArgument, as_list, category_key, product_keys

_SALT = "django_recs.fragment"
logger = logging.getLogger("django_recs")


@dataclass(frozen=True, kw_only=True)
class TagOptions:
    """The list that a tag asks for, and how it is to be shown."""

    asked: ListRequest
    # Whether the tag says whom the list is for. If not, the page's request does.
    names_customer: bool = False
    title: str | None = None
    template: str = "django_recs/list.html"

    @classmethod
    def parse(cls, name: str, **arguments: Any) -> Self:
        list_type = list_named(name)
        shown = {key: arguments.pop(key) for key in ("title", "template") if key in arguments}
        if list_type.completes_cart and "product" not in arguments:
            arguments.setdefault("personal", True)
        for number in ("limit", "offset"):
            if isinstance(text := arguments.get(number), str) and text.isdecimal():
                arguments[number] = int(text)
        # These two come from the page, and never from its template.
        asked = ListRequest(list_type=list_type, request=None, own_request=False, **arguments)
        return cls(asked=asked, names_customer="customer" in arguments, **shown)

    @property
    def name(self) -> str:
        return self.asked.list_type.name

    @property
    def is_personal(self) -> bool:
        # The shop gets the request when it looks up a selection's name.
        is_named = isinstance(self.asked.within, str) and bool(self.asked.within)
        return self.asked.is_personal or is_named

    def leaving_out(self, items: Sequence[Any]) -> Self:
        exclude = [*as_list(self.asked.exclude), *items]
        return replace(self, asked=replace(self.asked, exclude=exclude)) if items else self

    def for_caller(self, request: HttpRequest | None, *, personal: bool) -> ListRequest:
        """With ``personal`` false, the request that any visitor would make."""
        customer, is_own = self.asked.customer if personal else None, personal
        if request is None:
            if personal and self.asked.is_personal and not self.names_customer:
                logger.warning(
                    "The list %s has no request or customer=: it is a visitor's.", self.name
                )
        elif self.is_personal:
            if personal and self.asked.is_personal:
                calling = caller.customer_of(request)
                customer = customer if self.names_customer else calling
                is_own = caller.is_same_customer(customer, calling)
            # Staff may be rendering a mail: their cart, and what only they see, must not count.
            request = request if is_own else caller.on_behalf(request)
        return replace(self.asked, customer=customer, request=request, own_request=is_own)

    def recommendations(
        self, request: HttpRequest | None, *, personal: bool
    ) -> list[Recommendation]:
        # NumPy loads with the first list, and not with the tags.
        from django_recs.serving.serve import serve

        asked = self.for_caller(request, personal=personal)
        if len(products := as_list(asked.product)) > MAX_PRODUCTS:
            # A page must render whatever it passes: the first products steer, all are left out.
            surplus = [] if asked.list_type.holds_categories else products
            asked = replace(asked, exclude=[*as_list(asked.exclude), *surplus])
        return serve(replace(asked, product=products[:MAX_PRODUCTS])).recommendations

    def signed(self) -> str | None:
        """Signed, so that a browser cannot name a template or a title of its own.

        None for a list that an address cannot hold: another customer's, or a long selection's.
        """
        asked, schema = self.asked, get_shop().schema

        def categories(given: Any) -> list[str]:
            return [category_key(schema, one) or "-" for one in as_list(given)]

        def products(given: Any) -> list[str]:
            return product_keys(schema, as_list(given))[:MAX_PRODUCTS]

        within = asked.within
        if not (within is None or isinstance(within, str)):
            within = read_selection(schema, within)[0]
        if self.names_customer or (isinstance(within, list) and len(within) > MAX_PRODUCTS):
            return None
        items = categories if asked.list_type.holds_categories else products
        plain = ("limit", "offset", "fill", "variety", "personal")
        values = {
            "name": self.name,
            "product": products(asked.product),
            "exclude": items(asked.exclude),
            "category": next(iter(categories(asked.category)), None),
            "within": within,
            **{name: getattr(asked, name) for name in plain},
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
        return cls.parse(**{name: value for name, value in values.items() if value is not None})
