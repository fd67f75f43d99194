"""``category=`` and ``within=``: which products a list may hold."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import NotSupportedError
from django.db.models import Exists, Manager, OuterRef, Q, QuerySet
from django.utils.functional import SimpleLazyObject

from django_recs.cache_protection import keep_private
from django_recs.serving.request import ListRequest
from django_recs.shop import Shop, keys
from django_recs.shop.arguments import BadArgument, as_list, category_key, product_keys
from django_recs.shop.paths import is_kind_of
from django_recs.shop.schema import Schema

# A larger queryset is not read whole. It holds enough of any list's usual candidates, so the
# list is ranked as usual, and the database says which of them are in it.
MAX_KEYS_READ = 5000


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """The products that a list is narrowed to. By default, all."""

    # The category, then those under it.
    categories: list[str] | None = None
    # The products of ``within=``. Of a large queryset, only some: ``in_selection`` then finds all.
    selection: list[str] | None = None
    in_selection: Q | None = None

    @cached_property
    def only(self) -> frozenset[str] | None:
        """The whole selection, if it is known."""
        is_whole = self.selection is not None and self.in_selection is None
        return frozenset(self.selection or ()) if is_whole else None

    def condition(self, schema: Schema) -> Q:
        """What only the database can tell, as a filter on products."""
        condition = self.in_selection or Q()
        if schema.category and self.categories is not None:
            within = {f"{schema.category.key_lookup}__in": self.categories}
            if not schema.category.is_many:
                return condition & Q(**within)
            # Not a join, which would multiply whatever the shop's queryset counts or sums.
            itself = schema.product_model._base_manager.filter(pk=OuterRef("pk"), **within)
            condition &= Q(Exists(itself))
        return condition


def narrowing_of(shop: Shop, asked: ListRequest, parents: Container[str]) -> Narrowing:
    """Keys in ``parents`` are known not to be variants."""
    categories = selection = in_selection = None
    if _is_given(asked.category):
        if shop.schema.category is None or asked.list_type.holds_categories:
            message = "category= narrows a list of products, in a shop with category_field."
            raise BadArgument(message)
        key = category_key(shop.schema, asked.category)
        categories = [key, *map(str, shop.get_subcategories(key))] if key else []
    if _is_given(asked.within):
        if asked.list_type.holds_categories:
            raise BadArgument("within= narrows a list of products.")
        within = _named(shop, asked) if isinstance(asked.within, str) else asked.within
        selection, in_selection = read_selection(shop.schema, within, parents)
    return Narrowing(categories=categories, selection=selection, in_selection=in_selection)


def read_selection(
    schema: Schema, within: Any, parents: Container[str] = ()
) -> tuple[list[str], Q | None]:
    """Its products' keys. If there are too many to read, some of them and a filter for all."""
    within = within.all() if isinstance(within, Manager) else within
    if not (isinstance(within, QuerySet) and (lookups := _paths_to_product(schema, within.model))):
        return product_keys(schema, as_list(within), parents), None
    condition = Q()
    try:
        for lookup in lookups:
            condition |= Q(Exists(within.filter(**{lookup: OuterRef("pk")})))
        found = list(within.order_by().values_list(*lookups)[: MAX_KEYS_READ + 1])
    except (TypeError, NotSupportedError):  # A slice or a union cannot be filtered.
        found, condition = list(within.values_list(*lookups)), Q()
    # A union's rows also hold the columns that it is ordered by.
    chosen = (row[len(lookups) - 1] if row[0] is None else row[0] for row in found)
    products = {str(key) for key in chosen if key is not None}
    return keys.natural_order(products), (len(found) > MAX_KEYS_READ and condition) or None


def _paths_to_product(schema: Schema, model: Any) -> list[str]:
    """From a row of ``model`` to the key of its product: a variant's parent, else its own."""
    is_variant = is_kind_of(model, schema.product.model)
    to_parent = [schema.parent.key_lookup] if schema.parent and is_variant else []
    return [*to_parent, "pk"] if is_kind_of(model, schema.product_model) else to_parent


def _named(shop: Shop, asked: ListRequest) -> Any:
    def used_request() -> Any:
        keep_private(asked.request)  # A selection that reads the request may differ by caller.
        return asked.request

    request: Any = None if asked.request is None else SimpleLazyObject(used_request)
    try:
        selection = shop.get_selection(asked.within, request)
    except KeyError as error:
        if error.args != (asked.within,):
            raise
        selection = None
    if selection is None:
        raise BadArgument(f"The shop's get_selection has no selection {asked.within!r}.")
    return selection


def _is_given(argument: Any) -> bool:
    """A template passes an empty string for a variable that is not set."""
    return argument is not None and not (isinstance(argument, str) and not argument)
