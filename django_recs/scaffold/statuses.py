"""The statuses of a shop's orders, and which of them are not sales."""

from dataclasses import dataclass
from typing import Any

from django.db import models
from django.db.models import Count, QuerySet

from django_recs.scaffold.names import best, fields_of
from django_recs.scaffold.paths import Guess
from django_recs.shop.paths import TEXTS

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
