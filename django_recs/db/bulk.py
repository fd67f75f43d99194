"""Inserts from plain tuples: several times faster than ``bulk_create``."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.db import IntegrityError, connections, router, transaction
from django.db.models import Model, QuerySet
from django.db.models.constants import OnConflict

T = TypeVar("T")
M = TypeVar("M", bound=Model)

# Keys in one IN (...): within the oldest limit on SQLite's variables, with room for a shop's own.
KEYS_PER_QUERY = 500
_ROWS_PER_INSERT = 2000
_BYTES_PER_INSERT = 4 << 20  # MariaDB refuses packets over 16 MB, and escaping can double one.
_MANY_ROWS = 500


def primary(model: type[M]) -> QuerySet[M]:
    """All of a model's rows, on the database that takes its writes."""
    return model._base_manager.using(router.db_for_write(model))


def batched(items: Sequence[T], size: int = KEYS_PER_QUERY) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def bulk_insert(
    model: type[Model],
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    ignore_conflicts: bool = False,
) -> None:
    """Values are str, int, float or bytes. A few rows make one statement and no transaction."""
    if not rows:
        return
    connection: Any = connections[router.db_for_write(model)]
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor:
        if len(rows) >= _MANY_ROWS and hasattr(cursor.cursor, "copy"):
            try:
                _copy(connection, cursor, target, rows)
                return
            except IntegrityError:
                if not ignore_conflicts:
                    raise
        on_conflict = OnConflict.IGNORE if ignore_conflicts else None
        insert = connection.ops.insert_statement(on_conflict=on_conflict)
        fields = [model._meta.get_field(name) for name in columns]
        suffix = connection.ops.on_conflict_suffix_sql(fields, on_conflict, None, None)
        execute, marker = cursor.execute, "%s"
        if len(rows) >= _MANY_ROWS and connection.vendor == "sqlite":
            # Django would take a third as long again to turn each %s into the driver's marker.
            execute, marker = connection.wrap_database_errors(connection.connection.execute), "?"
        placeholders = f"({', '.join([marker] * len(columns))})"
        for batch in batched(rows, _rows_per_insert(connection, rows)):
            execute(
                f"{insert} {target} VALUES {','.join([placeholders] * len(batch))} {suffix}",
                list(chain.from_iterable(batch)),
            )


def _copy(connection: Any, cursor: Any, target: str, rows: Sequence[Sequence[Any]]) -> None:
    with (
        transaction.atomic(using=connection.alias),
        connection.wrap_database_errors,
        cursor.cursor.copy(f"COPY {target} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def _rows_per_insert(connection: Any, rows: Sequence[Sequence[Any]]) -> int:
    size = _ROWS_PER_INSERT
    if connection.vendor == "sqlite":
        variables = connection.connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
        return min(size, int(variables) // len(rows[0]))
    for index, value in enumerate(rows[0]):
        if isinstance(value, bytes):
            size = min(size, _BYTES_PER_INSERT // max(1, *(len(row[index]) for row in rows)))
    return max(1, size)
