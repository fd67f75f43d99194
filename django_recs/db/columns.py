"""Reads a column as one string, with its dates and quantities as integers.

A row at a time, the driver takes five times as long.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from string import ascii_letters
from typing import Any

from django.conf import settings
from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.db.models import BigIntegerField, DateTimeField, Func, QuerySet, TextField

from django_recs.internals import sql_of

# A shop's value may hold any fixed text, but not one that each process draws at random.
# It ends in the 1 with which the code of a numeric key begins, so those parse with no copying.
SEPARATOR = "\x1f" + "".join(secrets.choice(ascii_letters) for _ in range(5)) + "1"
# Short statements keep memory flat, and let SQLite's writers in between them.
ROWS_PER_READ = 100_000
# Larger quantities are cut to this, so that their thousandths fit a 64-bit integer.
MAX_QUANTITY = 10**12
# GROUP_CONCAT silently cuts its result at this length, which is 1,024 bytes by default on MySQL.
NO_TRUNCATION = "group_concat_max_len=1000000000"


def joined_sql(vendor: str, column: str, *, nullable: bool = True) -> str:
    """An aggregate of a column's values with ``SEPARATOR`` between them. NULL is empty."""
    text = _as_text(vendor, column, nullable=nullable)
    if vendor == "mysql":
        return _whole_group_concat(text)
    return f"{'STRING_AGG' if vendor == 'postgresql' else 'GROUP_CONCAT'}({text}, '{SEPARATOR}')"


def read_columns(rows: QuerySet[Any], **expressions: Any) -> tuple[int, dict[str, str]]:
    """The number of rows, and each expression's values, joined in the same order."""
    aliased = {f"recs_{name}": expression for name, expression in expressions.items()}
    rows = rows.order_by().values(**aliased)
    if any(hasattr(rows.query.annotations[one].output_field, "from_db_value") for one in aliased):
        # The database holds other values than the shop sees, as for hashed ids: only the ORM knows.
        return len(rows), {name: _join(row[f"recs_{name}"] for row in rows) for name in expressions}
    try:
        sql, params = sql_of(rows)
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


def in_chunks(rows: QuerySet[Any], size: int | None = None) -> Iterator[QuerySet[Any]]:
    """``rows`` cut into ranges of the primary key."""
    table_keys = rows.model._base_manager.using(rows.db).order_by("pk").values_list("pk", flat=True)
    # PostgreSQL blocks no writer, and may scan each joined table again for every statement.
    size = (size or ROWS_PER_READ) * (5 if connections[rows.db].vendor == "postgresql" else 1)
    after: dict[str, Any] = {}
    while last := table_keys.filter(**after)[size - 1 : size]:
        yield rows.filter(**after, pk__lte=last[0])
        after = {"pk__gt": last[0]}
    yield rows.filter(**after)


class Timestamp(Func):
    """A date or a datetime as the seconds of ``shop.clock``. What is no date counts as 1970."""

    output_field = BigIntegerField()

    def __init__(self, lookup: str, field: Any) -> None:
        super().__init__(lookup)
        self._is_aware = settings.USE_TZ and isinstance(field, DateTimeField)

    def correction(self, connection: Any) -> Callable[[int], int] | None:
        """For all but PostgreSQL, as they store the wall clock of the database's own time zone."""
        zone = connection.settings_dict["TIME_ZONE"]
        if not (zone and self._is_aware) or connection.vendor == "postgresql":
            return None
        # Adding to an aware datetime moves its wall clock.
        start = datetime(1970, 1, 1, tzinfo=connection.timezone)
        return lambda seconds: int((start + timedelta(seconds=seconds)).timestamp())

    def get_db_converters(self, connection: Any) -> list[Any]:
        # Every database returns an integer, and a converter slows each row.
        correct = self.correction(connection)
        return [lambda seconds, *_: correct(seconds)] if correct else []

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # julianday is a third faster than strftime; the half millisecond undoes float error.
        days = "IFNULL(julianday(%(expressions)s) - 2440587.5, 0)"
        return self.as_sql(compiler, connection, template=f"CAST({days} * 86400 + 0.0005 AS INT)")

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        moment = "%(expressions)s" if self._is_aware else "(%(expressions)s)::timestamp"
        seconds = f"NULLIF(NULLIF(DATE_PART('epoch', {moment}), 'Infinity'), '-Infinity')"
        return self.as_sql(compiler, connection, template=f"FLOOR(COALESCE({seconds}, 0))::bigint")

    def as_mysql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "IFNULL(TIMESTAMPDIFF(SECOND, '1970-01-01', %(expressions)s), 0)"
        return self.as_sql(compiler, connection, template=template)


class Joined(Func):
    """All of a subquery's values as one text. Not an ``Aggregate``, which would add a GROUP BY."""

    output_field = TextField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **extra: Any) -> Any:
        template = joined_sql(connection.vendor, "%(expressions)s")
        # MariaDB takes no hint, but its default of a megabyte is enough for one subquery.
        if connection.vendor == "mysql" and not connection.mysql_is_mariadb:
            template = f"/*+ SET_VAR({NO_TRUNCATION}) */ {template}"
        return super().as_sql(compiler, connection, template=template)


def thousandths_sql(vendor: str, quantity: str) -> str:
    """A float times 1,000: databases print integers much faster than floats."""
    if vendor == "sqlite":
        return f"CAST(ROUND(MAX(MIN({quantity}, {MAX_QUANTITY}), -{MAX_QUANTITY}) * 1000) AS INT)"
    integer = "SIGNED" if vendor == "mysql" else "BIGINT"
    # 1e3 is a float: MariaDB would round a shop's decimal otherwise than our copy of it.
    return f"CAST(GREATEST(LEAST({quantity}, {MAX_QUANTITY}), -{MAX_QUANTITY}) * 1e3 AS {integer})"


def _join(values: Iterable[Any]) -> str:
    return SEPARATOR.join("" if value is None else str(value) for value in values)


def _as_text(vendor: str, column: str, *, nullable: bool = True) -> str:
    # As text first: on MariaDB, the empty string as a UUID would be NULL again.
    casts = {"postgresql": f"{column}::text", "mysql": f"CAST({column} AS CHAR)"}
    text = casts.get(vendor, column)
    return f"COALESCE({text}, '')" if nullable else text


def _whole_group_concat(text: str) -> str:
    """Fails its statement where MySQL or MariaDB would silently cut the result short.

    An expression cannot raise an error as such, so it asks for one value from two rows.
    """
    limit = "LEAST(@@group_concat_max_len, @@max_allowed_packet)"
    return (
        f"IF(SUM(LENGTH({text}) + {len(SEPARATOR)}) > {limit}, (SELECT '' UNION ALL SELECT ''),"
        f" GROUP_CONCAT({text} SEPARATOR '{SEPARATOR}'))"
    )
