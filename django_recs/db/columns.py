"""Reads a column as one string. A row at a time, the driver takes five times as long."""

import secrets
from collections.abc import Iterator
from string import ascii_letters
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.db.models import QuerySet

from django_recs.db import mysql
from django_recs.internals import sql_of

# A shop's value may hold any fixed text, but not one that each process draws at random.
SEPARATOR = "\x1f" + "".join(secrets.choice(ascii_letters) for _ in range(5))
# Short statements keep memory flat, and let SQLite's writers in between them.
ROWS_PER_READ = 100_000


def joined_sql(vendor: str, column: str, *, nullable: bool = True) -> str:
    """An aggregate of a column's values with ``SEPARATOR`` between them. NULL is empty."""
    text = _as_text(vendor, column, nullable=nullable)
    if vendor == "mysql":
        return mysql.whole_group_concat(text, SEPARATOR)
    return f"{'STRING_AGG' if vendor == 'postgresql' else 'GROUP_CONCAT'}({text}, '{SEPARATOR}')"


def read_columns(rows: QuerySet[Any], **expressions: Any) -> tuple[int, dict[str, str]]:
    """The number of rows, and each expression's values, joined in the same order."""
    aliased = {f"recs_{name}": expression for name, expression in expressions.items()}
    try:
        sql, params = sql_of(rows.order_by().values(**aliased))
    except EmptyResultSet:
        return 0, {}
    connection = connections[rows.db]
    with connection.cursor() as cursor:
        if connection.vendor == "mysql":
            # A whole column may not fit a packet, so the server joins each row instead.
            columns = ", ".join(_as_text("mysql", alias) for alias in aliased)
            cursor.execute(f"SELECT CONCAT_WS('{SEPARATOR}', {columns}) FROM ({sql}) r", params)
            found, width = cursor.fetchall(), len(aliased)
            values = SEPARATOR.join([row for (row,) in found]).split(SEPARATOR)
            count, texts = len(found), [SEPARATOR.join(values[at::width]) for at in range(width)]
        else:
            columns = ", ".join(joined_sql(connection.vendor, alias) for alias in aliased)
            cursor.execute(f"SELECT COUNT(*), {columns} FROM ({sql}) r", params)
            count, *texts = cursor.fetchone()
    return count, {name: text or "" for name, text in zip(expressions, texts, strict=True)}


def _as_text(vendor: str, column: str, *, nullable: bool = True) -> str:
    # As text first: on MariaDB, the empty string as a UUID would be NULL again.
    casts = {"postgresql": f"{column}::text", "mysql": f"CAST({column} AS CHAR)"}
    text = casts.get(vendor, column)
    return f"COALESCE({text}, '')" if nullable else text


def in_chunks(rows: QuerySet[Any]) -> Iterator[QuerySet[Any]]:
    """``rows`` cut into ranges of the primary key."""
    table_keys = rows.model._base_manager.using(rows.db).order_by("pk").values_list("pk", flat=True)
    # PostgreSQL blocks no writer, and may scan each joined table again for every statement.
    size = ROWS_PER_READ * (5 if connections[rows.db].vendor == "postgresql" else 1)
    after: dict[str, Any] = {}
    while last := table_keys.filter(**after)[size - 1 : size]:
        yield rows.filter(**after, pk__lte=last[0])
        after = {"pk__gt": last[0]}
    yield rows.filter(**after)


def is_shared(alias: str) -> bool:
    """Whether another thread's connection would see what this one sees."""
    return not (is_in_memory(alias) or connections[alias].in_atomic_block)


def is_in_memory(alias: str) -> bool:
    connection: Any = connections[alias]
    return bool(connection.vendor == "sqlite" and connection.is_in_memory_db())
