"""An import's life in the database: begun, written in batches, then finished or discarded."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connections, reset_queries, router, transaction

from django_recs import scheduling
from django_recs.db.bulk import batched, bulk_insert, primary
from django_recs.importing.duplicates import Line
from django_recs.importing.options import ImportRefused
from django_recs.models import Import, Purchase

ROWS_PER_DELETE = 20_000
# SQLite has no queue of writers: a waiting checkout only tries again every tenth of a second.
SQLITE_PAUSE = 0.11
SQLITE_CACHE_KB = 32_768


class Writer:
    def __init__(self, record: Import) -> None:
        self.record = record
        self._turns = _Turns()

    def write(self, lines: Sequence[Line]) -> None:
        with self._turns.take():
            self.update(rows=self.record.rows + len(lines))
            bulk_insert(Purchase, Purchase.COLUMNS, lines)
        self.record.rows += len(lines)

    def update(self, **values: Any) -> None:
        running = primary(Import).filter(pk=self.record.pk, status=Import.Status.RUNNING)
        if not running.update(**values):
            raise ImportRefused("Another recs_import stopped this one. Run one at a time.")


@contextmanager
def writing(name: str, digest: str) -> Iterator[Writer]:
    """What the block writes counts only once the block has ended well."""
    source = Import.SOURCE_PREFIX + secrets.token_hex(4)
    record = primary(Import).create(source=source, name=name[:255], digest=digest)
    writer = Writer(record)
    try:
        # A killed import cannot be told from a running one, so the newer one wins.
        for older in primary(Import).filter(pk__lt=record.pk):
            if older.status != Import.Status.FINISHED:
                discard(older)
        # One long transaction stops no checkout on a database server; on SQLite it stops all.
        with _large_cache() if _is_sqlite() else transaction.atomic(using=_alias()):
            yield writer
            writer.update(status=Import.Status.FINISHED)
    except BaseException:
        discard(record)
        raise
    if record.rows:
        scheduling.request_rebuild(at_once=True, full=True)
    else:
        record.delete()


def discard(record: Import, progress: Callable[[str], None] = lambda text: None) -> int:
    """Deletes an import, unless its status has changed meanwhile. Returns its purchases' count."""
    stored = primary(Import).filter(pk=record.pk)
    if not stored.filter(status=record.status).update(status=Import.Status.DISCARDED):
        return 0
    purchases = primary(Purchase).filter(source=record.source)
    deleted, turns = 0, _Turns()
    while found := list(purchases.values_list("pk", flat=True)[:ROWS_PER_DELETE]):
        with turns.take():
            for batch in batched(found):
                deleted += primary(Purchase).filter(pk__in=batch).delete()[0]
        progress(f"Deleted {deleted:,} of {record.rows:,} purchases")
    stored.delete()
    if deleted:
        scheduling.request_rebuild(at_once=True, full=True)
    return deleted


class _Turns:
    """Short transactions, with room between them for the shop's own."""

    def __init__(self) -> None:
        self._next = 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        if _is_sqlite():
            time.sleep(max(0, self._next - time.monotonic()))
        with transaction.atomic(using=_alias(), savepoint=False):
            yield
        self._next = time.monotonic() + SQLITE_PAUSE
        # With DEBUG on, Django would keep a copy of all that was written.
        reset_queries()


@contextmanager
def _large_cache() -> Iterator[None]:
    """A batch that outgrows SQLite's cache is slow, and locks readers out until it commits."""
    with connections[_alias()].cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA cache_size").fetchone()
        cursor.execute(f"PRAGMA cache_size = -{SQLITE_CACHE_KB}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA cache_size = {usual}")


def _alias() -> str:
    return router.db_for_write(Purchase)


def _is_sqlite() -> bool:
    return connections[_alias()].vendor == "sqlite"
