"""A database for each site, copied from one that was migrated and filled once."""

import shutil
from contextlib import closing, contextmanager
from itertools import count

from django.db import OperationalError
from django.db.utils import ConnectionHandler

from tests.databases import database
from tests.processes.servers import absent

SERVER = database("processes")
VENDOR = SERVER["ENGINE"].rpartition(".")[2]
IS_SQLITE = VENDOR == "sqlite3"

_numbers = count()


class Database:
    def __init__(self, path, template=None):
        """``path`` is where SQLite keeps it."""
        self.name = str(path) if IS_SQLITE else f"{SERVER['TEST']['NAME']}_{next(_numbers)}"
        self.settings = {**SERVER, "NAME": self.name, "TEST": {}}
        if IS_SQLITE:
            if template:
                shutil.copy(template.name, self.name)
            return
        try:
            self.drop()
        except OperationalError as error:
            absent(f"The database server does not answer: {error}")
        self._create(template)

    def drop(self):
        if not IS_SQLITE:
            force = " WITH (FORCE)" if VENDOR == "postgresql" else ""
            with _cursor(SERVER) as cursor:
                cursor.execute(f"DROP DATABASE IF EXISTS {self.name}{force}")

    def run(self, sql, *params):
        with _cursor(self.settings) as cursor:
            cursor.execute(sql.replace('"', "`") if VENDOR == "mysql" else sql, params or None)
            return list(cursor.fetchall()) if cursor.description else []

    def value(self, sql, *params):
        return self.run(sql, *params)[0][0]

    @contextmanager
    def our_tables_locked(self, only=None):
        """On SQLite, the whole file."""
        with _cursor(self.settings) as cursor:
            tables = [f"django_recs_{only}"] if only else _our_tables(cursor)
            if IS_SQLITE:
                cursor.execute("BEGIN EXCLUSIVE")
            elif VENDOR == "postgresql":
                cursor.execute(f"BEGIN; LOCK TABLE {', '.join(tables)} IN ACCESS EXCLUSIVE MODE")
            else:
                cursor.execute(f"LOCK TABLES {', '.join(f'{table} WRITE' for table in tables)}")
            yield

    @contextmanager
    def state_row_locked(self):
        with _cursor(self.settings) as cursor:
            cursor.execute("BEGIN")
            cursor.execute("UPDATE django_recs_state SET delay = delay + 1")
            yield

    @contextmanager
    def our_tables_missing(self):
        with _cursor(self.settings) as cursor:
            tables = _our_tables(cursor)
            for table in tables:
                cursor.execute(f"ALTER TABLE {table} RENAME TO away_{table}")
            try:
                yield
            finally:
                for table in tables:
                    cursor.execute(f"ALTER TABLE away_{table} RENAME TO {table}")

    def _create(self, template):
        with _cursor(SERVER) as cursor:
            if VENDOR == "postgresql":
                source = template.name if template else "template0"
                cursor.execute(f"CREATE DATABASE {self.name} TEMPLATE {source}")
                return
            cursor.execute(f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4")
            for (table,) in template.run("SHOW TABLES") if template else ():
                cursor.execute(f"CREATE TABLE {self.name}.{table} LIKE {template.name}.{table}")
                cursor.execute(
                    f"INSERT INTO {self.name}.{table} SELECT * FROM {template.name}.{table}"
                )


@contextmanager
def _cursor(settings):
    if IS_SQLITE:
        settings = {**settings, "OPTIONS": {"timeout": 30}}
    connection = ConnectionHandler({"default": dict(settings)})["default"]
    with closing(connection), connection.cursor() as cursor:
        yield cursor


def _our_tables(cursor):
    tables = cursor.db.introspection.table_names(cursor)
    return [table for table in tables if table.startswith("django_recs_")]
