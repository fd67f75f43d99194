"""Writes a guess as the source of a Shop class."""

import json
from collections.abc import Iterator
from typing import Any

from django.apps import apps

from django_recs.scaffold.names import best, flag, foreign_keys
from django_recs.scaffold.paths import CUSTOMERS, Guess, is_user
from django_recs.scaffold.statuses import Statuses

CLASS_NAME = "Store"

_VISIBLE = ("active", "public", "published", "available", "visible", "enabled", "listed", "live")
_HIDDEN = ("hidden", "deleted", "archived", "discontinued")


def write_class(guess: Guess, statuses: Statuses | None, not_sold: list[Any]) -> str:
    is_oscar = guess.line_model._meta.label == "order.Line" and apps.is_installed("oscar")
    module, base = ("contrib.oscar", "OscarShop") if is_oscar else ("shop", "Shop")
    attributes = [f"{name} = {_literal(value)}" for name, value in guess.attributes.items()]
    if is_oscar:
        # It knows Oscar's statuses, stock and basket better than a guess does.
        methods = []
    else:
        methods = [
            _get_lines(guess, statuses, not_sold),
            _get_products(guess),
            _get_customer(guess),
        ]
    blocks = [
        "\n".join(f"    {line}" for line in lines)
        for lines in map(list, [attributes, *methods])
        if lines
    ]
    head = f"from django_recs.{module} import {base}\n\n\nclass {CLASS_NAME}({base}):\n"
    return head + "\n\n".join(blocks) + "\n"


def _get_lines(guess: Guess, statuses: Statuses | None, not_sold: list[Any]) -> Iterator[str]:
    calls = []
    if statuses and not_sold:
        calls.append(f".exclude({statuses.lookup}__in={_literal(not_sold)})")
    if cancelled := flag(guess.order_model, ["cancelled", "canceled", "deleted"]):
        calls.append(f".exclude({guess.from_order(cancelled)}=True)")
    # Where an order begins life as the cart.
    if placed := flag(guess.order_model, ["ordered", "placed"]):
        calls.append(f".filter({guess.from_order(placed)}=True)")
    if calls:
        yield "def get_lines(self):"
        yield f"    return super().get_lines(){''.join(calls)}"


def _get_products(guess: Guess) -> Iterator[str]:
    calls = []
    if visible := flag(guess.product_model, _VISIBLE):
        calls.append(f".filter({visible}=True)")
    if hidden := flag(guess.product_model, _HIDDEN):
        calls.append(f".exclude({hidden}=True)")
    if calls:
        yield "def get_products(self, request):"
        yield f"    return super().get_products(request){''.join(calls)}"


def _get_customer(guess: Guess) -> Iterator[str]:
    if is_user(guess.customer_model):
        return
    yield "def get_customer(self, request):"
    to_users = [key for key in foreign_keys(guess.customer_model) if is_user(key.related_model)]
    one_to_one = next((key for key in to_users if key.one_to_one), None)
    if link := one_to_one or best(to_users, CUSTOMERS[:3], avoid=["by", "manager", "agent"]):
        yield "    user = super().get_customer(request)"
        yield "    customers = self.schema.customer_model._default_manager"
        yield f"    return user and customers.filter({link.name}=user).first()"
    else:
        yield f"    # Return the caller's {guess.customer_model.__name__}, or None for a visitor."
        yield '    return getattr(request, "customer", None)'


def _literal(value: Any) -> str:
    # JSON's strings, numbers and lists are Python's too, in the quotes that formatters prefer.
    return json.dumps(value, ensure_ascii=False)
