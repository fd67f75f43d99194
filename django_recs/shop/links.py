"""Many-to-many relations that put lines into orders. Adding to one saves neither side."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db.models import Model, QuerySet

from django_recs.shop.paths import FieldPath, ModelClass


@dataclass(frozen=True, kw_only=True)
class Link:
    """One such relation, and how a row of its table leads to order lines."""

    field: Any
    # A row and its lines have the same value at these two lookups.
    row_lookup: str
    line_lookup: str

    @property
    def through(self) -> Any:
        return self.field.remote_field.through

    def rows(self, instance: Model, others: Collection[Any] | None, reverse: bool) -> QuerySet[Any]:
        """The rows that an ``m2m_changed`` with these arguments is about."""
        own, other = _sides(self.field, reverse)
        rows: QuerySet[Any] = self.through._base_manager.filter(**{own: instance})
        return rows if others is None else rows.filter(**{f"{other}__in": others})

    def lines(self, line_model: ModelClass, rows: QuerySet[Any]) -> QuerySet[Any]:
        linked = {f"{self.line_lookup}__in": rows.values(self.row_lookup)}
        return line_model._base_manager.filter(**linked)


def find_links(line_model: ModelClass, order: FieldPath) -> Iterator[Link]:
    """Those that ``order`` crosses, and any whose own table holds the lines."""
    prefix = ""
    for step in order.steps:
        if step.many_to_many:
            field = step.field if step.auto_created else step
            near, _ = _sides(field, reverse=step.auto_created)
            yield Link(field=field, row_lookup=f"{near}__pk", line_lookup=f"{prefix}pk")
        prefix += f"{step.name}__"
    for model in apps.get_models():
        for field in model._meta.local_many_to_many:
            if field.remote_field.through is line_model:
                yield Link(field=field, row_lookup="pk", line_lookup="pk")


def _sides(field: Any, reverse: bool) -> tuple[str, str]:
    """The names of the table's two foreign keys: first that of the side one starts from."""
    forward, backward = field.m2m_field_name(), field.m2m_reverse_field_name()
    return (backward, forward) if reverse else (forward, backward)
