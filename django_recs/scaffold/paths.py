"""Finds the model of order lines, and the paths that lead from it."""

from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import models

from django_recs.scaffold.names import best, fields_of, foreign_keys, mentions
from django_recs.shop.schema import DATES, NUMBERS, TEXTS, ModelClass, same_table

ORDERS = ("order", "purchase", "sale", "invoice", "booking", "receipt", "transaction")
LINES = ("line", "item", "detail", "position", "entry", "row")
VARIANTS = ("variant", "variation", "sku")
PRODUCTS = (*VARIANTS, "product", "item", "article", "book", "goods", "ware", "course")
CUSTOMERS = ("customer", "buyer", "user", "client", "shopper", "member", "account", "profile")
QUANTITIES = ("quantity", "qty", "count", "units")
CATEGORIES = ("category", "categories", "genre", "genres", "department", "collections", "tags")

# Models with the shape of an order line that are not purchases.
_LOOK_ALIKES = (
    *("basket", "cart", "checkout", "wish", "wishlist", "quote", "review", "historical"),
    *("refund", "return", "shipment", "fulfillment", "event", "supplier"),
)
_NOT_PRODUCTS = ("address", "partner", "tax", "warehouse", "currency", "stockrecord", "voucher")
_NOT_BUYERS = ("created", "updated", "modified", "staff", "seller", "vendor", "address", "group")
_PLACED = ("placed", "ordered", "purchased", "order", "created", "added", "date", "timestamp")
_LATER = ("updated", "modified", "shipped", "delivery", "delivered", "cancelled", "expires", "due")


@dataclass(frozen=True, kw_only=True)
class Guess:
    """One way to read a model as order lines. The higher ``score`` is, the likelier."""

    line_model: ModelClass
    # The line's own model, in a shop whose orders hold one product each.
    order_model: ModelClass
    product_model: ModelClass
    customer_model: ModelClass
    # The Shop class's attributes, in the order in which they are printed.
    attributes: dict[str, Any]
    score: int

    def from_order(self, name: str) -> str:
        """The path from the line to a field of its order."""
        is_flat = self.order_model is self.line_model
        return name if is_flat else f"{self.attributes['order_field']}__{name}"


def guess_all() -> list[Guess]:
    """Every model that may hold order lines, the likeliest first."""
    installed = [model for model in apps.get_models() if not model._meta.proxy]
    guesses = [found for model in installed if (found := guess(model)) and found.score > 0]
    return sorted(guesses, key=lambda found: -found.score)


def guess(line: ModelClass) -> Guess | None:
    """None if the model leads to no product, no customer or no date."""
    guesses = (_guess_with_order(line, order) for order in [*foreign_keys(line), None])
    return max(filter(None, guesses), key=lambda found: found.score, default=None)


def is_user(model: ModelClass) -> bool:
    try:
        return same_table(model, apps.get_model(settings.AUTH_USER_MODEL))
    except LookupError:
        # The project does not use contrib.auth.
        return False


def _guess_with_order(line: ModelClass, to_order: Any) -> Guess | None:
    """Takes ``to_order`` as the key to the order; with None, the line is its own order."""
    order = to_order.related_model if to_order else line
    prefix = f"{to_order.name}__" if to_order else ""

    def on_order_or_line(find: Any) -> tuple[str, Any]:
        if field := find(order):
            return prefix + field.name, field
        field = find(line)
        return field.name if field else "", field

    customer_path, customer = on_order_or_line(_customer)
    date_path, date = on_order_or_line(_date)
    if customer is None or date is None or to_order is customer:
        return None
    others = [
        key
        for key in foreign_keys(line)
        if key.related_model not in (line, order, customer.related_model)
        and not is_user(key.related_model)
        and not mentions(key.name, _NOT_PRODUCTS)
    ]
    named_product = best(others, PRODUCTS)
    product = named_product or next((key for key in others if _title(key.related_model)), None)
    if product is None:
        return None
    parent = _parent(product.related_model)
    product_model = (parent or product).related_model
    quantity = best(fields_of(line, *NUMBERS), QUANTITIES)
    email = _email(order) if customer.null else None
    category = best(fields_of(product_model, models.Field), CATEGORIES)
    title = _title(product_model)
    attributes = {
        "line_model": line._meta.label,
        "product_field": product.name,
        "customer_field": customer_path,
        "order_field": to_order.name if to_order else _order_number(line),
        "date_field": date_path,
        "quantity_field": quantity and quantity.name,
        "guest_field": email and prefix + email.name,
        "parent_field": parent and parent.name,
        "category_field": category and category.name,
        "text_fields": title and [title.name],
    }
    score = (
        4 * mentions(order.__name__, ORDERS)
        + 2 * bool(to_order and mentions(line.__name__, LINES))
        + 2 * bool(quantity)
        + bool(named_product)
        + bool(to_order)
        - 6 * mentions(f"{line.__name__} {order.__name__}", _LOOK_ALIKES)
        - 2
    )
    return Guess(
        line_model=line,
        order_model=order,
        product_model=product_model,
        customer_model=customer.related_model,
        attributes={name: value for name, value in attributes.items() if value},
        score=score,
    )


def _customer(model: ModelClass) -> Any:
    keys = foreign_keys(model)
    to_users = (key for key in keys if is_user(key.related_model))
    return best(keys, CUSTOMERS, avoid=_NOT_BUYERS) or next(to_users, None)


def _date(model: ModelClass) -> Any:
    dates = [field for field in fields_of(model, *DATES) if not field.auto_now]
    others = (field for field in dates if not mentions(field.name, _LATER))
    return best(dates, _PLACED, avoid=_LATER) or next(others, None)


def _email(order: ModelClass) -> Any:
    return best(fields_of(order, *TEXTS), ["email"], avoid=_NOT_BUYERS[:-2]) or next(
        iter(fields_of(order, models.EmailField)), None
    )


def _title(model: ModelClass) -> Any:
    return best(fields_of(model, *TEXTS), ["title", "name", "description"], avoid=["meta", "seo"])


def _parent(product: ModelClass) -> Any:
    keys = foreign_keys(product)
    own = [key for key in keys if key.related_model is product]
    if parent := best(own, ["parent", "variant", "master"]):
        return parent
    if mentions(product.__name__, VARIANTS):
        others = [key for key in keys if key not in own]
        return best(others, ["parent", *PRODUCTS[len(VARIANTS) :]], avoid=["type", "class"])
    return None


def _order_number(line: ModelClass) -> str:
    """What groups lines in a shop that has no model of orders."""
    plain = fields_of(line, *TEXTS, models.IntegerField, models.UUIDField)
    number = best(plain, ORDERS, avoid=["status", "state", "total", "type", "note", "notes"])
    return str(number.name) if number and not number.null else "pk"
