"""Keeps the lists of one page from repeating each other: a later one skips what was shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from django.template import Context

from django_recs.http.caching import output_is_shared
from django_recs.http.caller import is_same_customer
from django_recs.internals import state_of_outermost_template
from django_recs.lists import LISTS, ListType
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest


class ShownList(NamedTuple):
    """A list that a tag has drawn, or has handed to the template."""

    asked: ListRequest
    recommendations: Sequence[Recommendation]
    # Also true of a list that has skipped a personal one: its gaps tell what that one held.
    is_personal: bool
    is_drawn: bool


@dataclass
class PageLists:
    """The lists of one page so far. Each mail that a request renders is a page of its own."""

    shown: list[ShownList] = field(default_factory=list)
    has_deferred: bool = False

    @classmethod
    def of(cls, context: Context) -> "PageLists":
        page: PageLists = state_of_outermost_template(context).setdefault(cls, cls())
        return page

    def before(self, asked: ListRequest, *, draws: bool) -> list[ShownList]:
        """The lists whose items this one skips. Shared output never depends on a personal one."""
        earlier = (one for one in self.shown if not (one.is_personal and output_is_shared()))
        return [one for one in earlier if _must_skip(asked, one, draws=draws)]


def items_of(lists: Iterable[ShownList]) -> list[Recommendation]:
    return [found for shown in lists for found in shown.recommendations]


def as_query(list_type: ListType, recommendations: Iterable[Recommendation]) -> str:
    """What a list holds, as the browser passes it on to the page's deferred lists."""
    items = (found.item for found in recommendations)
    return urlencode([(list_type.name, getattr(item, "pk", item)) for item in items])


def from_query(asked: ListRequest, query: QueryDict) -> list[Any]:
    """The keys that a deferred list skips."""
    return [
        key
        for other in LISTS.values()
        if other.holds_categories == asked.list_type.holds_categories
        and not (asked.offset and other == asked.list_type)
        for key in query.getlist(other.name)
    ]


def _must_skip(asked: ListRequest, shown: ShownList, *, draws: bool) -> bool:
    other = shown.asked
    if asked.list_type.holds_categories != other.list_type.holds_categories:
        return False
    customers = (asked.customer, other.customer)
    if None not in customers and not is_same_customer(*customers):
        return False
    # With offset=, a list goes on where it left off. And a template may look at a list with
    # get_recs, to decide whether to draw it.
    is_same = (asked.list_type, asked.product) == (other.list_type, other.product)
    return not (is_same and (asked.offset or (draws and not shown.is_drawn)))
