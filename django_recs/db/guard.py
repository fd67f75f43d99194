"""Keeps our tables, locked or missing, from stalling or spoiling the shop's requests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction

from django_recs.db.columns import MARIADB_NO_TRUNCATION

# How long one statement waits for a lock.
LOCK_TIMEOUT_MS = 250


def savepoint(alias: str, *, writing: bool = False) -> Any:
    """A failed write, or on PostgreSQL a failed read, would spoil the shop's transaction."""
    connection = connections[alias]
    if connection.in_atomic_block and (writing or connection.vendor == "postgresql"):
        return transaction.atomic(using=alias)
    return nullcontext()


def read_promptly(alias: str, tables: str, sql: str, params: Sequence[Any]) -> list[Any]:
    """The rows of a SELECT, or a ``DatabaseError`` at once if one of ``tables`` is locked."""
    connection: Any = connections[alias]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Unlike lock_timeout, this leaves no setting behind in the shop's transaction.
            lock = f"LOCK TABLE {tables} IN ACCESS SHARE MODE NOWAIT"
            cursor.execute(f"{lock}; {_composed(connection, sql, params)}")
            _skip_first_result(cursor)
        elif connection.vendor == "mysql":
            limits = f"lock_wait_timeout=0, {MARIADB_NO_TRUNCATION}"
            cursor.execute(f"SET STATEMENT {limits} FOR {sql}", params)
        else:
            # SQLite locks a whole file: in the shop's own, what stops us stops the page as well.
            with (
                nullcontext()
                if alias == DEFAULT_DB_ALIAS
                else lock_timeout(alias, LOCK_TIMEOUT_MS // 2)
            ):
                cursor.execute(sql, params)
        return list(cursor.fetchall())


@contextmanager
def lock_timeout(alias: str, milliseconds: int = LOCK_TIMEOUT_MS) -> Iterator[None]:
    """Makes each statement in the block give up on a lock, at no extra round trip."""
    connection: Any = connections[alias]
    with ExitStack() as stack:
        if connection.vendor == "sqlite":
            connection.ensure_connection()
            driver = connection.connection
            (usual,) = driver.execute("PRAGMA busy_timeout").fetchone()
            driver.execute(f"PRAGMA busy_timeout = {milliseconds}")
            stack.callback(driver.execute, f"PRAGMA busy_timeout = {usual}")
        else:
            if connection.vendor == "postgresql" and connection.in_atomic_block:
                stack.enter_context(_keeping_lock_timeout(connection))
            stack.enter_context(connection.execute_wrapper(partial(_with_timeout, milliseconds)))
        yield


@contextmanager
def _keeping_lock_timeout(connection: Any) -> Iterator[None]:
    """SET LOCAL would outlive the block, and time out the shop's own statements."""
    with transaction.atomic(using=connection.alias), connection.cursor() as cursor:
        cursor.execute("SHOW lock_timeout")
        (usual,) = cursor.fetchone()
        yield
        cursor.execute("SELECT set_config('lock_timeout', %s, true)", [usual])


def _with_timeout(
    milliseconds: int,
    execute: Callable[..., Any],
    sql: str,
    params: Any,
    many: bool,
    context: dict[str, Any],
) -> Any:
    connection = context["connection"]
    if many or not sql.lstrip("(").startswith(("SELECT", "INSERT", "UPDATE", "DELETE")):
        return execute(sql, params, many, context)
    if connection.vendor == "mysql":
        limit = f"SET STATEMENT max_statement_time={milliseconds / 1000} FOR "
        return execute(limit + sql, params, many, context)
    limit = f"SET LOCAL lock_timeout = {milliseconds}; "
    result = execute(limit + _composed(connection, sql, params), None, many, context)
    _skip_first_result(context["cursor"])
    return result


def _composed(connection: Any, sql: str, params: Any) -> str:
    """PostgreSQL takes two statements in one message only if it has no parameters to bind."""
    return sql if params is None else str(connection.ops.compose_sql(sql, params))


def _skip_first_result(cursor: Any) -> None:
    # psycopg2 keeps only the last result.
    if cursor.db.Database.__name__ == "psycopg":
        cursor.nextset()
