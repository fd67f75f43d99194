"""Writes a guess as the source of a Shop class."""

import json
from textwrap import indent
from typing import Any

from django.apps import apps

from django_recs.scaffold.names import best, flag, foreign_keys
from django_recs.scaffold.paths import CUSTOMERS, Guess, is_user
from django_recs.scaffold.statuses import StatusField

CLASS_NAME = "Store"

_VISIBLE = ("active", "public", "published", "available", "visible", "enabled", "listed", "live")
_HIDDEN = ("hidden", "deleted", "archived", "discontinued")


def write_class(guess: Guess, status: StatusField | None, seen: dict[Any, int]) -> str:
    """``seen`` holds the statuses that the shop's orders have."""
    is_oscar = guess.line_model._meta.label == "order.Line" and apps.is_installed("oscar")
    module, base = ("contrib.oscar", "OscarShop") if is_oscar else ("shop", "Shop")
    blocks = ["".join(f"{name} = {_literal(value)}\n" for name, value in guess.attributes.items())]
    # OscarShop knows Oscar's statuses, stock and basket better than a guess does.
    if not is_oscar:
        blocks += [_get_lines(guess, status, seen), _get_products(guess), _get_customer(guess)]
    head = f"from django_recs.{module} import {base}\n\n\nclass {CLASS_NAME}({base}):\n"
    return head + indent("\n".join(filter(None, blocks)), "    ")


def _get_lines(guess: Guess, status: StatusField | None, seen: dict[Any, int]) -> str:
    calls = ""
    if status and (not_sold := status.not_sold(seen)):
        calls += f".exclude({status.lookup}__in={_literal(not_sold)})"
    if cancelled := flag(guess.order_model, ["cancelled", "canceled", "deleted"]):
        calls += f".exclude({guess.from_order(cancelled)}=True)"
    # In some shops an order begins life as the cart.
    if placed := flag(guess.order_model, ["ordered", "placed"]):
        calls += f".filter({guess.from_order(placed)}=True)"
    return calls and f"def get_lines(self):\n    return super().get_lines(){calls}\n"


def _get_products(guess: Guess) -> str:
    calls = ""
    if visible := flag(guess.product_model, _VISIBLE):
        calls += f".filter({visible}=True)"
    if hidden := flag(guess.product_model, _HIDDEN):
        calls += f".exclude({hidden}=True)"
    head = "def get_products(self, request):\n"
    return calls and f"{head}    return super().get_products(request){calls}\n"


def _get_customer(guess: Guess) -> str:
    if is_user(guess.customer_model):
        return ""
    head = "def get_customer(self, request):\n"
    to_users = [key for key in foreign_keys(guess.customer_model) if is_user(key.related_model)]
    one_to_one = next((key for key in to_users if key.one_to_one), None)
    if link := one_to_one or best(to_users, CUSTOMERS[:3], avoid=["by", "manager", "agent"]):
        return (
            f"{head}    user = super().get_customer(request)\n"
            "    customers = self.schema.customer_model._default_manager\n"
            f"    return user and customers.filter({link.name}=user).first()\n"
        )
    return (
        f"{head}    # Return the caller's {guess.customer_model.__name__}, or None for a visitor.\n"
        '    return getattr(request, "customer", None)\n'
    )


def _literal(value: Any) -> str:
    # JSON's strings, numbers and lists are Python's too, in the quotes that formatters prefer.
    return json.dumps(value, ensure_ascii=False)
