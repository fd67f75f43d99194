"""What the shop may show now. Each list's items come from here."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest

from django_recs.db.bulk import batched
from django_recs.serving.candidates import ResolvedRequest
from django_recs.shop import Shop


class Shelf:
    """The shop's products for one request, or its categories."""

    def __init__(self, shop: Shop, request: HttpRequest | None, question: ResolvedRequest) -> None:
        self._shop, self._request, self._category = shop, request, question.category
        self._subcategories = question.subcategories
        self.of_categories = question.name == "categories"

    def load(self, keys: Collection[str]) -> dict[str, Any]:
        """The items that the shop shows, by key. A join's duplicates are dropped."""
        if isinstance(self._items, dict):
            return {key: self._items[key] for key in keys if key in self._items}
        found: dict[str, Any] = {}
        for batch in batched(list(keys)):
            for item in self._items.filter(pk__in=batch):
                found.setdefault(str(item.pk), item)
        return found

    def all_keys(self) -> set[str]:
        if isinstance(self._items, dict):
            return set(self._items)
        return set(map(str, self._items.prefetch_related(None).values_list("pk", flat=True)))

    def is_available(self, item: Any) -> bool:
        return self.of_categories or self._shop.is_available(item, self._request)

    @cached_property
    def _items(self) -> QuerySet[Any] | dict[str, Any]:
        path = self._shop.schema.category
        if not self.of_categories:
            products = self._with_a_variant(self._shop.get_products(self._request)).order_by()
            if path is None or self._category is None:
                return products
            within = {f"{path.key_lookup}__in": [self._category, *self._subcategories]}
            return products.filter(**within) if self._category else {}
        categories = self._shop.get_categories(self._request)
        if isinstance(categories, QuerySet) and path and path.model:
            return categories.order_by()
        return {str(getattr(category, "pk", category)): category for category in categories}

    def _with_a_variant(self, products: QuerySet[Any]) -> QuerySet[Any]:
        """Drops parents all of whose variants are hidden, unless the shop lists only parents."""
        schema = self._shop.schema
        if schema.parent is None or not schema.variants_share_table:
            return products
        if schema.parent.steps[0] in _filtered_fields(products.query.where):
            return products
        of_parent = {schema.parent.key_lookup: OuterRef("pk")}
        has_variants = Exists(schema.product_model._base_manager.filter(**of_parent))
        return products.filter(~has_variants | Exists(products.filter(**of_parent)))


def _filtered_fields(where: Any) -> Iterator[Any]:
    for leaf in where.leaves():
        if getattr(leaf, "lookup_name", None) == "isnull" and leaf.rhs:
            yield getattr(leaf.lhs, "target", None)
