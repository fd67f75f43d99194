"""Picks fields by what shops usually call them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import models

from django_recs.shop.paths import ModelClass


def words(name: str) -> set[str]:
    """Splits ``OrderLine`` or ``order_line`` into words in lower case."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def mentions(name: str, wanted: Iterable[str]) -> bool:
    return not words(name).isdisjoint(wanted)


def foreign_keys(model: ModelClass) -> list[Any]:
    return [
        field
        for field in model._meta.concrete_fields
        if field.remote_field and not field.remote_field.parent_link
    ]


def fields_of(model: ModelClass, *kinds: type) -> list[Any]:
    fields = [*model._meta.concrete_fields, *model._meta.many_to_many]
    return [field for field in fields if isinstance(field, kinds)]


def flag(model: ModelClass, names: Iterable[str]) -> str | None:
    """A boolean field with one of these names, with or without "is_"."""
    present = {f.name.removeprefix("is_"): f.name for f in fields_of(model, models.BooleanField)}
    return next((present[name] for name in names if name in present), None)


def best(fields: Iterable[Any], wanted: Sequence[str], *, avoid: Iterable[str] = ()) -> Any:
    """The field that mentions the earliest of ``wanted``, or whose model does; else None."""
    usable = [field for field in fields if not mentions(field.name, avoid)]
    for word in wanted:
        found = [field for field in usable if word in words(field.name)]
        found = found or [
            field
            for field in usable
            if field.related_model and word in words(field.related_model.__name__)
        ]
        if found:
            return min(found, key=lambda field: len(field.name))
    return None
