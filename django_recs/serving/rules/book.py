"""All the rules, as a process holds them, and what they ask of one list."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Self

from django_recs.models import Rule
from django_recs.shop import clock, get_shop

# As a cap's category: each category.
EACH = ""


class Entry(NamedTuple):
    """A ``Rule``'s fields."""

    id: int
    action: str
    product: str
    category: str
    factor: float
    at_most: int
    list_name: str
    page_product: str
    starts_at: datetime | None
    ends_at: datetime | None

    @property
    def span(self) -> tuple[float, float]:
        start = -math.inf if self.starts_at is None else clock.to_timestamp(self.starts_at)
        return start, math.inf if self.ends_at is None else clock.to_timestamp(self.ends_at)


@dataclass
class Wishes:
    """What the rules ask for one kind of thing, by key."""

    pinned: list[str] = field(default_factory=list)
    blocked: set[str] = field(default_factory=set)
    factors: dict[str, float] = field(default_factory=dict)


@dataclass
class Steering:
    """The rules in force for one list."""

    # For what the list holds: products, or in the list of categories, categories.
    items: Wishes = field(default_factory=Wishes)
    # For the categories of the products that it holds.
    categories: Wishes = field(default_factory=Wishes)
    caps: dict[str, int] = field(default_factory=dict)

    @cached_property
    def greatest_factor(self) -> float:
        """No product's boosts come to more than this."""
        by_categories = math.prod(max(factor, 1) for factor in self.categories.factors.values())
        return max([1, *self.items.factors.values()]) * by_categories

    @classmethod
    def of(cls, entries: Iterable[Entry], list_name: str) -> Self | None:
        steering = cls()
        of_categories = list_name == "categories"
        for entry in sorted(entries, key=attrgetter("id")):
            key = entry.product or entry.category
            if of_categories and (entry.product or entry.action == Rule.Action.CAP):
                continue
            wishes = steering.items if entry.product or of_categories else steering.categories
            if entry.action == Rule.Action.CAP:
                earlier = steering.caps.get(entry.category, entry.at_most)
                steering.caps[entry.category] = min(earlier, entry.at_most)
            elif key and entry.action == Rule.Action.PIN:
                wishes.pinned.append(key)
            elif key and entry.action == Rule.Action.BLOCK:
                wishes.blocked.add(key)
            elif key and entry.action == Rule.Action.BOOST:
                wishes.factors[key] = wishes.factors.get(key, 1) * entry.factor
        return None if steering == cls() else steering


class Rulebook:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_page: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_page[entry.page_product] += _with_subcategories(entry)
        spans = (entry.span for entry in self._by_page[""])
        self._changes = sorted({moment for span in spans for moment in span})
        # For each list, the rules of no particular page, with the times between which they hold.
        self._usual: dict[str, tuple[float, float, Steering | None]] = {}

    def steering(self, list_name: str, page_products: Iterable[str]) -> Steering | None:
        """None if no rule is in force for this list now."""
        now = clock.now()
        if pages := [page for page in page_products if page in self._by_page]:
            return self._collect(list_name, ["", *pages], now)
        since, until, steering = self._usual.get(list_name, (0, 0, None))
        if not since <= now < until:
            steering = self._collect(list_name, [""], now)
            since = max((at for at in self._changes if at <= now), default=-math.inf)
            until = min((at for at in self._changes if at > now), default=math.inf)
            self._usual[list_name] = since, until, steering
        return steering

    def _collect(self, list_name: str, pages: list[str], now: int) -> Steering | None:
        in_force = (
            entry
            for page in pages
            for entry in self._by_page[page]
            if entry.list_name in ("", list_name) and entry.span[0] <= now < entry.span[1]
        )
        return Steering.of(in_force, list_name)


def _with_subcategories(entry: Entry) -> list[Entry]:
    """The rule, and a copy of it for each category under its own."""
    below = get_shop().get_subcategories(entry.category) if entry.category else ()
    keys = dict.fromkeys([entry.category, *map(str, below)])
    return [entry._replace(category=key) for key in keys]
