"""Where MySQL and MariaDB differ. Django calls both "mysql", and only the server can tell which."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

# GROUP_CONCAT silently cuts its result at this length, which is 1,024 bytes by default on MySQL.
_NO_TRUNCATION = "group_concat_max_len=1000000000"


def exact_collation(connection: Any) -> str:
    """Compares text byte by byte, trailing spaces included."""
    return "utf8mb4_nopad_bin" if connection.mysql_is_mariadb else "utf8mb4_0900_bin"


def whole_group_concat(text: str, separator: str) -> str:
    """A ``GROUP_CONCAT`` that fails its statement where the server would silently cut it short.

    An expression cannot raise an error as such, so it asks for one value from two rows.
    """
    limit = "LEAST(@@group_concat_max_len, @@max_allowed_packet)"
    return (
        f"IF(SUM(LENGTH({text}) + {len(separator)}) > {limit}, (SELECT '' UNION ALL SELECT ''),"
        f" GROUP_CONCAT({text} SEPARATOR '{separator}'))"
    )


def untruncated_column(connection: Any, column: str) -> str:
    """Lifts the limit for a subquery's only column. MariaDB's default, a megabyte, is enough."""
    return column if connection.mysql_is_mariadb else f"/*+ SET_VAR({_NO_TRUNCATION}) */ {column}"


def prompt_read(connection: Any, select: str, milliseconds: int) -> str:
    """An untruncated SELECT that fails on a locked table: at once, or on MySQL after this long."""
    if connection.mysql_is_mariadb:
        return f"SET STATEMENT lock_wait_timeout=0, {_NO_TRUNCATION} FOR {select}"
    return _hinted(select, f"MAX_EXECUTION_TIME({milliseconds}) SET_VAR({_NO_TRUNCATION})")


def time_limited(connection: Any, sql: str, milliseconds: int) -> str:
    """MySQL can limit only a SELECT; its writes need ``shortest_lock_waits``."""
    if connection.mysql_is_mariadb:
        return f"SET STATEMENT max_statement_time={milliseconds / 1000} FOR {sql}"
    is_select = sql.lstrip("(").startswith("SELECT")
    return _hinted(sql, f"MAX_EXECUTION_TIME({milliseconds})") if is_select else sql


@contextmanager
def shortest_lock_waits(connection: Any) -> Iterator[None]:
    """On MySQL a write in the block waits a second for a lock, the least that it allows.

    No hint can limit the wait for a row, so the session's settings are changed and put back.
    """
    if connection.mysql_is_mariadb:
        yield
        return
    change = "SET SESSION lock_wait_timeout = %s, innodb_lock_wait_timeout = %s"
    usual = _execute(connection, "SELECT @@lock_wait_timeout, @@innodb_lock_wait_timeout")
    _execute(connection, change, (1, 1))
    try:
        yield
    finally:
        _execute(connection, change, usual)


def _execute(connection: Any, sql: str, params: Any = None) -> Any:
    """Through the driver: Django refuses every statement in a transaction that has failed."""
    connection.ensure_connection()
    with connection.wrap_database_errors, closing(connection.connection.cursor()) as cursor:
        cursor.execute(sql, params)
        return cursor.fetchone()


def _hinted(select: str, hints: str) -> str:
    return select.replace("SELECT", f"SELECT /*+ {hints} */", 1)
