"""django-oscar: ``RECS = {"SHOP": "django_recs.contrib.oscar.OscarShop"}``."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import QuerySet, Subquery, prefetch_related_objects
from django.http import HttpRequest
from oscar.core.loading import get_class, get_model

from django_recs.internals import prefetches_of
from django_recs.shop import Shop

__all__ = ["OscarShop"]

# Oscar's base_queryset prefetches these, but neither its card nor its strategy reads them.
_UNUSED_PREFETCHES = ("children", "product_options", "product_class__options")


class OscarShop(Shop):
    """Oscar's orders, with its own rules for what is browsable, in stock and in the basket."""

    line_model = "order.Line"
    product_field = "product"
    customer_field = "order__user"
    order_field = "order"
    date_field = "order__date_placed"
    quantity_field = "quantity"
    guest_field = "order__guest_email"
    amount_field = "line_price_incl_tax"
    currency_field = "order__currency"
    parent_field = "parent"
    category_field = "categories"
    text_fields = ["title"]
    price_field = "stockrecords__price"
    image_field = "images__original"
    added_field = "date_created"

    card_template = "django_recs/oscar/card.html"
    css_classes = {"list": "row list-unstyled mx-0", "item": "col-sm-6 col-md-4 col-lg-3"}

    # Each Oscar shop names its own statuses. An order or a line does not count if its status
    # begins with one of these, in any case.
    uncounted_statuses: Sequence[str] = ("cancel", "refunded", "returned", "failed")

    def get_lines(self) -> QuerySet[Any]:
        lines = super().get_lines()
        for status in self.uncounted_statuses:
            lines = lines.exclude(status__istartswith=status)
            lines = lines.exclude(order__status__istartswith=status)
        return lines

    def get_products(self, request: HttpRequest | None) -> QuerySet[Any]:
        """With what a card and the strategy read of any product, so that neither queries for it."""
        manager: Any = self.schema.product_model._default_manager
        products = manager.browsable().base_queryset()
        prefetches = [one for one in prefetches_of(products) if one not in _UNUSED_PREFETCHES]
        return products.prefetch_related(None).prefetch_related(*prefetches)  # type: ignore[no-any-return]

    def prefetch(self, products: list[Any], request: HttpRequest | None) -> None:
        """A parent's price and stock are its variants'. A list with no parent reads none."""
        if parents := [product for product in products if product.is_parent]:
            manager: Any = self.schema.product_model._default_manager
            children = manager.public().prefetch_related("stockrecords")
            with_children = manager.prefetch_related(None).prefetch_public_children(children)
            prefetch_related_objects(parents, *prefetches_of(with_children))

    def get_categories(self, request: HttpRequest | None) -> QuerySet[Any]:
        categories: Any = super().get_categories(request)
        return categories.browsable()  # type: ignore[no-any-return]

    def get_subcategories(self, key: str) -> Iterable[Any]:
        categories = get_model("catalogue", "Category").objects.order_by()
        below = categories.filter(
            path__startswith=Subquery(categories.filter(pk=key).values("path"))
        )
        return list(below.browsable().values_list("pk", flat=True))

    def get_cart(self, request: HttpRequest) -> Iterable[Any]:
        basket = getattr(request, "basket", None)
        return [] if basket is None else [line.product for line in basket.all_lines()]

    def is_available(self, product: Any, request: HttpRequest | None) -> bool:
        offer = self._offer(product, request)
        return bool(offer.availability.is_available_to_buy and offer.price.exists)

    def get_price(self, product: Any, request: HttpRequest | None) -> Any:
        price = self._offer(product, request).price
        return price.incl_tax if price.is_tax_known else price.excl_tax

    def _offer(self, product: Any, request: HttpRequest | None) -> Any:
        strategy = self.get_strategy(request)
        fetch = strategy.fetch_for_parent if product.is_parent else strategy.fetch_for_product
        return fetch(product)

    def get_strategy(self, request: HttpRequest | None) -> Any:
        """Oscar's prices and stock, for this caller."""
        if (strategy := getattr(request, "strategy", None)) is not None:
            return strategy
        user = getattr(request, "user", None)
        selector = get_class("partner.strategy", "Selector")()
        return selector.strategy(request=request if user is not None else None, user=user)

    def serialize(self, item: Any, request: HttpRequest | None) -> dict[str, Any]:
        if isinstance(item, get_model("catalogue", "Category")):
            # A category's own text is its whole path, which costs a query.
            return {"title": item.name, "url": item.get_absolute_url()}
        return super().serialize(item, request)
