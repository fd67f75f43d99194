"""Writes a guess as the source of a Shop class, which leaves out the orders that are not sales."""

import json
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import Count, EmailField, QuerySet

from django_recs.scaffold.field_names import best, fields_of, flag, foreign_keys, mentions
from django_recs.scaffold.guessing import CUSTOMERS, Guess
from django_recs.shop.paths import TEXTS, is_user_model

CLASS_NAME = "Store"

_VISIBLE = ("active", "public", "published", "available", "visible", "enabled", "listed", "live")
_HIDDEN = ("hidden", "deleted", "archived", "discontinued")

_NOT_SOLD = (
    *("cancel", "refunded", "returned", "failed", "declined", "rejected", "void", "expired"),
    *("draft", "abandoned", "cart", "basket"),
)


@dataclass(frozen=True, kw_only=True)
class StatusField:
    """Where an order's status is kept. ``lookup`` is its path from the line."""

    lookup: str
    # What each value is called. A status may be stored as a code or as a row of its own.
    labels: dict[Any, str]

    def count_lines(self, lines: QuerySet[Any]) -> dict[Any, int]:
        """The number of lines with each status, commonest first."""
        counts = lines.order_by().values_list(self.lookup).annotate(recs_lines=Count("pk"))
        return dict(sorted(counts, key=lambda row: (-row[1], str(row[0]))))

    def not_sold(self, seen: dict[Any, int]) -> list[Any]:
        labels = {value: str(value) for value in seen} | self.labels
        return [
            value
            for value, label in labels.items()
            if label.lower().startswith(_NOT_SOLD) or str(value).lower().startswith(_NOT_SOLD)
        ]


def write_class(guess: Guess, status: StatusField | None, seen: dict[Any, int]) -> str:
    """Returns the class's source. ``seen`` holds the statuses that the shop's orders have."""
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
    not_sold = status.not_sold(seen) if status else []
    calls = f".exclude({status.lookup}__in={_literal(not_sold)})" if status and not_sold else ""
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
    model = guess.customer.related_model
    if is_user_model(model):
        return ""
    body = _find_profile(model) if model else _find_value(guess.customer)
    return "def get_customer(self, request):\n" + "".join(f"    {line}\n" for line in body)


def _find_profile(model: Any) -> list[str]:
    to_users = [key for key in foreign_keys(model) if is_user_model(key.related_model)]
    one_to_one = next((key for key in to_users if key.one_to_one), None)
    link = one_to_one or best(to_users, CUSTOMERS[:3], avoid=["by", "manager", "agent"])
    if link:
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


def find_status_field(guess: Guess) -> StatusField | None:
    candidates = fields_of(guess.order_model, *TEXTS, models.IntegerField, models.ForeignKey)
    # Alone, "state" is a status; beside another word it is mostly part of an address.
    field = best(candidates, ["status"]) or next((f for f in candidates if f.name == "state"), None)
    if field is None:
        return None
    lookup = guess.from_order(field.name)
    if field.related_model:
        name = best(fields_of(field.related_model, *TEXTS), ["code", "slug", "name", "title"])
        return StatusField(lookup=f"{lookup}__{name.name}", labels={}) if name else None
    # By its value, as an enum's member would not print as a literal.
    labels = {getattr(value, "value", value): str(label) for value, label in field.flatchoices}
    return StatusField(lookup=lookup, labels=labels)
