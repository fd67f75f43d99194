"""What every adapter hands to serving. Light enough to import at start-up."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from django_recs.conf import MAX_LIMIT, MAX_OFFSET
from django_recs.lists import LISTS, ListType
from django_recs.shop.arguments import BadArgument


@dataclass(frozen=True, kw_only=True, slots=True)
class ListRequest:
    """A request for one list, with the arguments as the caller gave them."""

    list_type: ListType
    customer: Any = None
    # Instances or keys: one, many or none.
    product: Any = None
    exclude: Any = ()
    category: Any = None
    # A queryset, products or keys, or the name of one of the shop's selections.
    within: Any = None
    limit: int = 10
    offset: int = 0
    fill: bool = True
    variety: bool = False
    # Makes the list of a cart personal, also for a visitor. A customer does so too.
    personal: bool = False
    # The customer's own, or else an ``OnBehalf``: see ``http.caller.request_for``.
    request: HttpRequest | None = None

    def __post_init__(self) -> None:
        check_paging(self.limit, self.offset)
        for name in ("fill", "variety", "personal"):
            if not isinstance(value := getattr(self, name), bool):
                raise BadArgument(f"{name} must be True or False, not {value!r}.")
        if self.list_type.holds_categories and (is_given(self.category) or is_given(self.within)):
            raise BadArgument("category= and within= narrow a list of products.")

    @property
    def is_personal(self) -> bool:
        is_asked = self.personal or self.customer is not None
        return self.list_type.is_personal or (is_asked and self.list_type.completes_cart)


def is_given(argument: Any) -> bool:
    """A template passes an empty string for a variable that is not set."""
    return argument is not None and not (isinstance(argument, str) and not argument)


def list_named(name: str) -> ListType:
    if not isinstance(name, str) or name not in LISTS:
        raise BadArgument(f"There is no list {name!r}; there are {', '.join(LISTS)}.")
    return LISTS[name]


def check_paging(limit: Any, offset: Any) -> None:
    for name, value, least, most in (
        ("limit", limit, 1, MAX_LIMIT),
        ("offset", offset, 0, MAX_OFFSET),
    ):
        if not isinstance(value, int) or not least <= value <= most:
            message = f"{name} must be a whole number from {least} to {most}, not {value!r}."
            raise BadArgument(message)
