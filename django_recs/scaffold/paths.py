"""Finds the model of order lines, and the paths that lead from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db import models

from django_recs.scaffold.names import best, fields_of, foreign_keys, mentions, words
from django_recs.scaffold.products import (
    LINES,
    QUANTITIES,
    find_parent,
    find_product,
    find_title_path,
)
from django_recs.shop.paths import DATES, NUMBERS, PLAIN_KEYS, TEXTS, ModelClass, is_user_model

ORDERS = ("order", "purchase", "sale", "invoice", "booking", "receipt", "transaction")
CUSTOMERS = ("customer", "buyer", "user", "client", "shopper", "member", "account", "profile")
CATEGORIES = ("category", "categories", "genre", "genres", "department", "collections", "tags")

# Models with the shape of an order line that are not purchases.
_LOOK_ALIKES = (
    *("basket", "cart", "checkout", "wish", "wishlist", "quote", "review", "historical"),
    *("refund", "return", "shipment", "fulfillment", "event", "log", "supplier"),
)
_NOT_BUYERS = ("created", "updated", "modified", "staff", "seller", "vendor", "address", "group")
_PLACED = ("placed", "ordered", "purchased", "order", "created", "added", "date", "timestamp")
_LATER = ("updated", "modified", "shipped", "delivery", "delivered", "cancelled", "expires", "due")
_REQUIRED = ("product_field", "customer_field", "date_field")


@dataclass(frozen=True, kw_only=True)
class Guess:
    """One way to read a model as order lines. The higher ``score`` is, the likelier."""

    line_model: ModelClass
    # The line's own model, in a shop whose orders hold one product each.
    order_model: ModelClass
    # None if it was not found.
    product_model: ModelClass | None
    # A foreign key or a plain value; None if it was not found.
    customer: Any
    # The Shop class's attributes, in the order in which they are printed.
    attributes: dict[str, Any]
    # What else the lines sell, through a generic key.
    other_products: tuple[ModelClass, ...]
    score: int

    @property
    def missing(self) -> list[str]:
        """The attributes that a class needs, and that were not found."""
        return [name for name in _REQUIRED if name not in self.attributes]

    def from_order(self, name: str) -> str:
        """The path from the line to a field of its order."""
        is_flat = self.order_model is self.line_model
        return name if is_flat else f"{self.attributes['order_field']}__{name}"


def guess_all() -> list[Guess]:
    """Every model that may hold order lines, the likeliest first."""
    installed = apps.get_models(include_auto_created=True)
    guesses = (
        guess(model)
        for model in installed
        if not model._meta.proxy and model._meta.app_label != "django_recs"
    )
    return sorted((found for found in guesses if found.score > 0), key=_rank, reverse=True)


def guess(line: ModelClass) -> Guess:
    """The likeliest way to read a model as order lines, even if parts of it are missing."""
    to_many = [
        field
        for field in line._meta.get_fields()
        if field.many_to_many and mentions(field.related_model.__name__, ORDERS)  # type: ignore[union-attr]
    ]
    to_orders = [*foreign_keys(line), *to_many, None]
    return max((_guess_with_order(line, to_order) for to_order in to_orders), key=_rank)


def _rank(found: Guess) -> tuple[bool, int]:
    return found.score > 0 and not found.missing, found.score - len(found.missing)


def _guess_with_order(line: ModelClass, to_order: Any) -> Guess:
    """Takes ``to_order`` as the way to the order; with None, the line is its own order."""
    order = to_order.related_model if to_order else line
    prefix = f"{to_order.name}__" if to_order else ""

    def on_order_or_line(*finders: Callable[[ModelClass], Any]) -> tuple[str, Any]:
        for find in finders:
            for start, model in ((prefix, order), ("", line)):
                if (field := find(model)) and field is not to_order:
                    return start + field.name, field
        return "", None

    customer_path, customer = on_order_or_line(_customer, _customer_id, _email)
    date_path, _ = on_order_or_line(_date)
    email = _email(order)
    has_guests = customer and (customer.null or customer.blank) and email not in (None, customer)
    product = find_product(line, order, customer and customer.related_model)
    product_model = product.model if product else None
    if parent := find_parent(product_model) if product_model else None:
        product_model = parent.related_model
    quantity = best(fields_of(line, *NUMBERS), QUANTITIES)
    category = best(fields_of(product_model, models.Field), CATEGORIES) if product_model else None
    title = product_model and find_title_path(product_model)
    attributes = {
        "line_model": line._meta.label,
        **(product.attributes if product else {}),
        "customer_field": customer_path,
        "order_field": to_order.name if to_order else _order_number(line),
        "date_field": date_path,
        "quantity_field": quantity and quantity.name,
        "guest_field": has_guests and prefix + email.name,
        "parent_field": parent and parent.name,
        "category_field": category and category.name,
        "text_fields": title and [title],
    }
    is_named_so = bool(to_order and mentions(line.__name__, LINES))
    names_product = bool(product and product.is_named)
    score = (
        4 * mentions(order.__name__, ORDERS)
        + 2 * is_named_so
        + 2 * bool(quantity)
        + names_product
        + bool(to_order)
        - 6 * mentions(f"{line.__name__} {order.__name__}", _LOOK_ALIKES)
        # An order's notes, tags and payments lead to it too, but show no other sign of a line.
        - 3 * bool(to_order and not (is_named_so or quantity or names_product))
        - 2
    )
    return Guess(
        line_model=line,
        order_model=order,
        product_model=product_model,
        customer=customer,
        attributes={name: value for name, value in attributes.items() if value},
        other_products=product.others if product else (),
        score=score,
    )


def _customer(model: ModelClass) -> Any:
    keys = foreign_keys(model)
    to_users = (key for key in keys if is_user_model(key.related_model))
    return best(keys, CUSTOMERS, avoid=_NOT_BUYERS) or next(to_users, None)


def _customer_id(model: ModelClass) -> Any:
    """Such as ``user_id``, with no foreign key."""
    ids = [
        field
        for field in fields_of(model, *PLAIN_KEYS)
        if words(field.name) <= {*CUSTOMERS, "id", "uuid", "number", "ref"}
        and len(words(field.name)) == 2
    ]
    return best(ids, CUSTOMERS)


def _date(model: ModelClass) -> Any:
    dates = [field for field in fields_of(model, *DATES) if not field.auto_now]
    others = (field for field in dates if not mentions(field.name, _LATER))
    return best(dates, _PLACED, avoid=_LATER) or next(others, None)


def _email(order: ModelClass) -> Any:
    return best(fields_of(order, *TEXTS), ["email"], avoid=_NOT_BUYERS[:-2]) or next(
        iter(fields_of(order, models.EmailField)), None
    )


def _order_number(line: ModelClass) -> str:
    """What groups lines in a shop that has no model of orders."""
    plain = fields_of(line, *PLAIN_KEYS)
    number = best(plain, ORDERS, avoid=["status", "state", "total", "type", "note", "notes"])
    return str(number.name) if number and not number.null else "pk"
