"""Writes a guess as the source of a Shop class."""

import json
from textwrap import indent
from typing import Any

from django.apps import apps
from django.db.models import EmailField

from django_recs.scaffold.names import best, flag, foreign_keys, mentions
from django_recs.scaffold.paths import CUSTOMERS, Guess
from django_recs.scaffold.statuses import StatusField
from django_recs.shop.paths import is_user_model

CLASS_NAME = "Store"

_VISIBLE = ("active", "public", "published", "available", "visible", "enabled", "listed", "live")
_HIDDEN = ("hidden", "deleted", "archived", "discontinued")


def write_class(guess: Guess, status: StatusField | None, seen: dict[Any, int]) -> str:
    """``seen`` holds the statuses that the shop's orders have."""
    is_oscar = guess.line_model._meta.label == "order.Line" and apps.is_installed("oscar")
    module, base = ("contrib.oscar", "OscarShop") if is_oscar else ("shop", "Shop")
    blocks = [write_attributes(guess)]
    # OscarShop knows Oscar's statuses, stock and basket better than a guess does.
    if not is_oscar:
        blocks += [_get_lines(guess, status, seen), _get_products(guess), _get_customer(guess)]
    head = f"from django_recs.{module} import {base}\n\n\nclass {CLASS_NAME}({base}):\n"
    return head + indent("\n".join(filter(None, blocks)), "    ")


def write_attributes(guess: Guess) -> str:
    return "".join(f"{name} = {_literal(value)}\n" for name, value in guess.attributes.items())


def _get_lines(guess: Guess, status: StatusField | None, seen: dict[Any, int]) -> str:
    calls = ""
    if status and (not_sold := status.not_sold(seen)):
        calls += f".exclude({status.lookup}__in={_literal(not_sold)})"
    if cancelled := flag(guess.order_model, ["cancelled", "canceled", "deleted"]):
        calls += f".exclude({guess.from_order(cancelled)}=True)"
    if refunded := flag(guess.order_model, ["refunded", "refund_granted"]):
        calls += f".exclude({guess.from_order(refunded)}=True)"
    # In some shops an order begins life as the cart, or is saved before it is paid for.
    if placed := flag(guess.order_model, ["ordered", "placed", "paid", "complete"]):
        calls += f".filter({guess.from_order(placed)}=True)"
    return calls and f"def get_lines(self):\n    return super().get_lines(){calls}\n"


def _get_products(guess: Guess) -> str:
    if guess.product_model is None:
        return ""
    calls = ""
    if visible := flag(guess.product_model, _VISIBLE):
        calls += f".filter({visible}=True)"
    if hidden := flag(guess.product_model, _HIDDEN):
        calls += f".exclude({hidden}=True)"
    head = "def get_products(self, request):\n"
    return calls and f"{head}    return super().get_products(request){calls}\n"


def _get_customer(guess: Guess) -> str:
    if is_user_model(model := guess.customer.related_model):
        return ""
    body = _find_profile(model) if model else _find_value(guess.customer)
    return "def get_customer(self, request):\n" + "".join(f"    {line}\n" for line in body)


def _find_profile(model: Any) -> list[str]:
    to_users = [key for key in foreign_keys(model) if is_user_model(key.related_model)]
    one_to_one = next((key for key in to_users if key.one_to_one), None)
    if link := one_to_one or best(to_users, CUSTOMERS[:3], avoid=["by", "manager", "agent"]):
        return [
            "user = super().get_customer(request)",
            "customers = self.schema.customer_model._default_manager",
            f"return user and customers.filter({link.name}=user).first()",
        ]
    return [
        f"# Return the caller's {model.__name__}, or None for a visitor.",
        'return getattr(request, "customer", None)',
    ]


def _find_value(field: Any) -> list[str]:
    if field.name == "user_id" and apps.is_installed("django.contrib.auth"):
        return ["user = super().get_customer(request)", "return user and user.pk"]
    if isinstance(field, EmailField) or mentions(field.name, ["email"]):
        return [
            "# Return an address that the caller has proved to be theirs, or None for a visitor.",
            "# An account's or an order's address is no proof: anyone can type another's.",
            'return getattr(request, "session", {}).get("verified_email")',
        ]
    return [
        f"# Return the caller's {field.name}, or None for a visitor.",
        f'return getattr(request, "{field.name}", None)',
    ]


def _literal(value: Any) -> str:
    # JSON's strings, numbers and lists are Python's too, in the quotes that formatters prefer.
    return json.dumps(value, ensure_ascii=False)
