"""Blocks and caps on categories, judged by the products as the shop has just loaded them."""

import math
from collections import Counter
from functools import cached_property
from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from django_recs.db.columns import SEPARATOR
from django_recs.db.expressions import Joined
from django_recs.serving.candidates import ResolvedRequest
from django_recs.serving.rules.book import EACH, Steering
from django_recs.serving.shelf import Shelf
from django_recs.shop import Shop, keys


class Limits:
    """Counts what one list has taken of each category."""

    def __init__(self, steering: Steering, narrowed_to: str | None) -> None:
        self._steering, self._narrowed_to = steering, narrowed_to
        self._taken: Counter[str] = Counter()
        self.full: set[str] = set()

    def cap(self, category: str) -> float:
        if category == self._narrowed_to:
            return math.inf
        caps = self._steering.caps
        return caps.get(category, caps.get(EACH, math.inf))

    def take(self, product: str, categories: list[str]) -> bool:
        """False if the product may not join the list. No cap refuses a pinned one."""
        if not self._steering.categories.blocked.isdisjoint(categories):
            return False
        if not self.full.isdisjoint(categories) and product not in self._steering.items.pinned:
            return False
        self._taken.update(categories)
        self.full.update(name for name in categories if self._taken[name] >= self.cap(name))
        return True


class LimitedShelf(Shelf):
    """Reads each product's categories in the query that loads it."""

    def __init__(
        self, shop: Shop, request: HttpRequest | None, question: ResolvedRequest, limits: Limits
    ) -> None:
        super().__init__(shop, request, question)
        assert shop.schema.category is not None
        self._path, self._limits = shop.schema.category, limits
        self._is_many = any(step.many_to_many or step.one_to_many for step in self._path.steps)
        self._is_annotated = False

    def is_available(self, item: Any) -> bool:
        """Asked once for each product, in order; a yes puts it on the list."""
        return super().is_available(item) and self._limits.take(str(item.pk), self._of(item))

    def _of(self, item: Any) -> list[str]:
        value = item._recs_categories if self._is_annotated else self._path.key_in(item)
        if value is None or value == "":
            return []
        if not self._is_many:
            return [str(value)]
        texts = filter(None, value.split(SEPARATOR))
        return list({keys.parse(self._path.key_field, text) or text for text in texts})

    def _holds_its_category(self, products: QuerySet[Any]) -> bool:
        """Whether the key is a column that is loaded anyway, which is quicker."""
        step, *further = self._path.steps
        if further or self._is_many or products.query.deferred_loading[0]:
            return False
        return not step.is_relation or bool(step.concrete and step.target_field.primary_key)

    @cached_property
    def _items(self) -> QuerySet[Any] | dict[str, Any]:
        products = super()._items
        if isinstance(products, dict) or self._holds_its_category(products):
            return products
        self._is_annotated = True
        categories: Any = F(self._path.key_lookup)
        if self._is_many:
            # Not a join, which would multiply whatever the shop's queryset counts or sums.
            itself = products.model._base_manager.filter(pk=OuterRef("pk")).order_by()
            categories = Subquery(itself.values(joined=Joined(categories)))
        limited: QuerySet[Any] = products.annotate(_recs_categories=categories)
        return limited
