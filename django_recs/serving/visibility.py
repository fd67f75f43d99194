"""What the shop may show now. Each list's items come from here."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from django_recs.db.bulk import batched
from django_recs.db.columns import SEPARATOR
from django_recs.db.expressions import Joined
from django_recs.internals import filters_for_null
from django_recs.serving.resolving import ResolvedRequest
from django_recs.shop import Shop, keys
from django_recs.shop.schema import Path


class VisibleItems:
    """The products, or the categories, that the shop shows to one request."""

    def __init__(
        self,
        shop: Shop,
        request: HttpRequest | None,
        resolved: ResolvedRequest,
        *,
        with_categories: bool,
    ) -> None:
        """``with_categories`` reads each product's categories in the query that loads it."""
        self._shop, self._request, self._resolved = shop, request, resolved
        self._category_path = shop.schema.category if with_categories else None

    def load(self, wanted: Collection[str]) -> dict[str, Any]:
        """Those that the shop shows, by key. A join's duplicates are dropped."""
        if isinstance(self._items, dict):
            return {key: self._items[key] for key in wanted if key in self._items}
        found: dict[str, Any] = {}
        for batch in batched(list(wanted)):
            for item in self._items.filter(pk__in=batch):
                found.setdefault(str(item.pk), item)
        return found

    def all_keys(self) -> set[str]:
        if isinstance(self._items, dict):
            return set(self._items)
        return set(map(str, self._items.prefetch_related(None).values_list("pk", flat=True)))

    def is_available(self, item: Any) -> bool:
        is_category = self._resolved.list_type.holds_categories
        return is_category or self._shop.is_available(item, self._request)

    def categories_of(self, product: Any) -> set[str]:
        """As they are now. Empty unless ``with_categories`` was asked for."""
        if self._category_path is None or product._recs_categories is None:
            return set()
        texts = filter(None, str(product._recs_categories).split(SEPARATOR))
        return {keys.parse(self._category_path.key_field, text) or text for text in texts}

    @cached_property
    def _items(self) -> QuerySet[Any] | dict[str, Any]:
        path = self._shop.schema.category
        if self._resolved.list_type.holds_categories:
            categories = self._shop.get_categories(self._request)
            if isinstance(categories, QuerySet) and path and path.model:
                return categories.order_by()
            return {str(getattr(category, "pk", category)): category for category in categories}
        products = self._with_a_variant(self._shop.get_products(self._request)).order_by()
        if path and self._resolved.categories is not None:
            products = products.filter(**{f"{path.key_lookup}__in": self._resolved.categories})
        if self._category_path:
            products = products.annotate(_recs_categories=self._category_keys(self._category_path))
        return products

    def _with_a_variant(self, products: QuerySet[Any]) -> QuerySet[Any]:
        """Drops parents all of whose variants are hidden, unless the shop lists only parents."""
        schema = self._shop.schema
        if not (schema.parent and schema.variants_share_table):
            return products
        if filters_for_null(products, schema.parent.steps[0]):
            return products
        of_parent = {schema.parent.key_lookup: OuterRef("pk")}
        has_variants = Exists(schema.product_model._base_manager.filter(**of_parent))
        return products.filter(~has_variants | Exists(products.filter(**of_parent)))

    def _category_keys(self, path: Path) -> F | Subquery:
        if not any(step.many_to_many or step.one_to_many for step in path.steps):
            return F(path.key_lookup)
        # Not a join, which would multiply whatever the shop's queryset counts or sums.
        itself = self._shop.schema.product_model._base_manager.filter(pk=OuterRef("pk"))
        return Subquery(itself.order_by().values(joined=Joined(path.key_lookup)))
