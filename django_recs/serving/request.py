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
    limit: int = 10
    offset: int = 0
    request: HttpRequest | None = None
    # False when the request is not the customer's own: its cart and its views must not count.
    own_request: bool = True

    def __post_init__(self) -> None:
        check_paging(self.limit, self.offset)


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
