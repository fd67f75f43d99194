"""Dates and quantities as integers, computed by the database."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import BigIntegerField, DateTimeField, FloatField, Func, TextField
from django.db.models.functions import Cast

from django_recs.db import mysql
from django_recs.db.columns import joined_sql

# Larger quantities are cut to this, so that their thousandths fit a 64-bit integer.
MAX_QUANTITY = 10**12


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


class Thousandths(Func):
    """A quantity times 1,000: databases print integers much faster than floats."""

    output_field = BigIntegerField()

    def __init__(self, quantity: Any) -> None:
        super().__init__(Cast(quantity, FloatField()))

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **extra: Any) -> Any:
        template = thousandths_sql(connection.vendor, "%(expressions)s")
        return super().as_sql(compiler, connection, template=template)


class Joined(Func):
    """All of a subquery's values as one text. Not an ``Aggregate``, which would add a GROUP BY."""

    output_field = TextField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **extra: Any) -> Any:
        template = joined_sql(connection.vendor, "%(expressions)s")
        if connection.vendor == "mysql":
            template = mysql.untruncated_column(connection, template)
        return super().as_sql(compiler, connection, template=template)


def thousandths_sql(vendor: str, quantity: str) -> str:
    if vendor == "sqlite":
        return f"CAST(ROUND(MAX(MIN({quantity}, {MAX_QUANTITY}), -{MAX_QUANTITY}) * 1000) AS INT)"
    integer = "SIGNED" if vendor == "mysql" else "BIGINT"
    # 1e3 is a float: MariaDB would round a shop's decimal otherwise than our copy of it.
    return f"CAST(GREATEST(LEAST({quantity}, {MAX_QUANTITY}), -{MAX_QUANTITY}) * 1e3 AS {integer})"
