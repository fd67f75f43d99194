"""What the shop may show now. Each list's items come from here."""

import time
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, QuerySet, Subquery, When

from django_recs.db.bulk import batched
from django_recs.db.columns import SEPARATOR, Joined
from django_recs.internals import filters_for_null
from django_recs.serving.narrowing import Narrowing
from django_recs.serving.request import ListRequest
from django_recs.shop import Shop, keys
from django_recs.shop.paths import FieldPath


class VisibleItems:
    """The products, or the categories, that the shop shows to one request. Each is loaded once."""

    def __init__(
        self, shop: Shop, asked: ListRequest, narrowing: Narrowing, *, with_categories: bool
    ) -> None:
        """``with_categories`` reads each product's categories in the query that loads it."""
        self._shop, self._request = shop, asked.request
        self._of_categories = asked.list_type.holds_categories
        self._narrowed = narrowing.condition(shop.schema)
        self.category_path = shop.schema.category if with_categories else None
        self._tried: set[str] = set()
        self._available: dict[str, bool] = {}
        # Also products outside the narrowing, as a reason may name them.
        self.loaded: dict[str, Any] = {}

    def load(self, wanted: Iterable[str]) -> None:
        self._tried.update(new := set(wanted) - self._tried)
        if isinstance(self._items, dict):
            self.loaded = self._items
            return
        for batch in batched(list(new)):
            items = list(self._items.filter(pk__in=batch))
            if not self._of_categories:
                self._shop.prefetch(items, self._request)
            for item in items:
                self.loaded.setdefault(str(item.pk), item)  # A join may repeat it.

    def listable(self, key: str) -> Any:
        """The loaded item, or None if it is hidden or outside the narrowing."""
        item = self.loaded.get(key)
        return item if item is None or not self._narrowed or item._recs_is_within else None

    def is_available(self, key: str) -> bool:
        if key not in self._available and not self._of_categories:
            self._available[key] = self._shop.is_available(self.loaded[key], self._request)
        return self._available.get(key, True)

    def categories_of(self, product: Any) -> set[str]:
        """As they are now. Empty unless ``with_categories`` was asked for."""
        if self.category_path is None or product._recs_categories is None:
            return set()
        texts = filter(None, str(product._recs_categories).split(SEPARATOR))
        return {keys.parse(self.category_path.key_field, text) or text for text in texts}

    @cached_property
    def listable_keys(self) -> set[str]:
        if isinstance(self._items, dict):
            return set(self._items)
        items = self._items.filter(self._narrowed).prefetch_related(None)
        return set(map(str, items.values_list("pk", flat=True)))

    @cached_property
    def _items(self) -> QuerySet[Any] | dict[str, Any]:
        if self._of_categories:
            path, categories = self._shop.schema.category, self._shop.get_categories(self._request)
            if isinstance(categories, QuerySet) and path and path.model:
                return categories.order_by()
            return {str(getattr(category, "pk", category)): category for category in categories}
        products = self._with_a_variant(self._shop.get_products(self._request)).order_by()
        if self._narrowed:
            products = products.annotate(_recs_is_within=Case(When(self._narrowed, 1), default=0))
        if self.category_path:
            products = products.annotate(_recs_categories=self._category_keys(self.category_path))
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

    def _category_keys(self, path: FieldPath) -> F | Subquery:
        if not path.is_many:
            return F(path.key_lookup)
        # Not a join, which would multiply whatever the shop's queryset counts or sums.
        itself = self._shop.schema.product_model._base_manager.filter(pk=OuterRef("pk"))
        return Subquery(itself.order_by().values(joined=Joined(path.key_lookup)))


class KeptItems:
    """Lets a mailing's batches share the products that they load, which cost more than ranking."""

    # They are read afresh once there are this many, or after this many seconds.
    MAX_ITEMS, MAX_AGE = 5000, 30

    def __init__(self) -> None:
        self._kept: VisibleItems | None = None
        self._since = 0.0

    def or_else(self, fresh: VisibleItems) -> VisibleItems:
        kept, now = self._kept, time.monotonic()
        is_recent = kept and len(kept.loaded) < self.MAX_ITEMS and now - self._since < self.MAX_AGE
        if kept and is_recent and kept.category_path == fresh.category_path:
            return kept
        self._kept, self._since = fresh, now
        return fresh
