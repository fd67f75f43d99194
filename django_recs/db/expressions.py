"""Dates and quantities as integers, computed by the database."""

from typing import Any

from django.db.models import BigIntegerField, FloatField, Func, TextField
from django.db.models.functions import Cast

from django_recs.db.columns import joined_sql

# Larger quantities are cut to this, so that their thousandths fit a 64-bit integer.
MAX_QUANTITY = 10**12


class Timestamp(Func):
    """A date or a datetime as the seconds of ``django_recs.shop.clock``."""

    output_field = BigIntegerField()

    def get_db_converters(self, connection: Any) -> list[Any]:
        return []  # Every database returns an integer, and a converter slows each row.

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # julianday is a third faster than strftime; the half millisecond undoes float error.
        template = "CAST((julianday(%(expressions)s) - 2440587.5) * 86400 + 0.0005 AS INTEGER)"
        return self.as_sql(compiler, connection, template=template, **extra)

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "FLOOR(DATE_PART('epoch', (%(expressions)s)::timestamp))::bigint"
        return self.as_sql(compiler, connection, template=template, **extra)

    def as_mysql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "TIMESTAMPDIFF(SECOND, '1970-01-01', %(expressions)s)"
        return self.as_sql(compiler, connection, template=template, **extra)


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
        return super().as_sql(compiler, connection, template=template)


def thousandths_sql(vendor: str, quantity: str) -> str:
    if vendor == "sqlite":
        return f"CAST(MIN({quantity}, {MAX_QUANTITY}) * 1000 + 0.5 AS INTEGER)"
    integer = "SIGNED" if vendor == "mysql" else "BIGINT"
    # 1e3 is a float: MariaDB would round a shop's decimal otherwise than our copy of it.
    return f"CAST(LEAST({quantity}, {MAX_QUANTITY}) * 1e3 AS {integer})"
