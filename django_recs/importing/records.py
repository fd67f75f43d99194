"""An import's life in the database: begun, written in batches, then finished or discarded."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connections, reset_queries, router, transaction

from django_recs import scheduling
from django_recs.db.bulk import bulk_insert, delete_in_batches, primary
from django_recs.importing.duplicates import EventValues, PurchaseValues
from django_recs.importing.options import ImportRefused
from django_recs.models import Import, Interest, InterestRow, Purchase, PurchaseRow

# SQLite has no queue of writers: a waiting checkout only tries again every tenth of a second.
SQLITE_PAUSE = 0.11
SQLITE_CACHE_KB = 32_768


class ImportWriter:
    """Stores one import's rows, and leaves room between batches for the shop's own writes."""

    def __init__(self, record: Import) -> None:
        self.record = record
        self._resume_at = 0.0

    def write(
        self, purchases: Sequence[PurchaseValues], events: Sequence[EventValues] = ()
    ) -> None:
        rows = self.record.rows + len(purchases) + len(events)
        if _connection().vendor == "sqlite":
            time.sleep(max(0, self._resume_at - time.monotonic()))
        with transaction.atomic(using=_connection().alias, savepoint=False):
            self.update(rows=rows)
            bulk_insert(Purchase, PurchaseRow._fields, purchases)
            bulk_insert(Interest, InterestRow._fields, events)
        self.record.rows = rows
        self._resume_at = time.monotonic() + SQLITE_PAUSE
        # With DEBUG on, Django would keep a copy of all that was written.
        reset_queries()

    def update(self, **values: Any) -> None:
        running = primary(Import).filter(pk=self.record.pk, status=Import.Status.RUNNING)
        if not running.update(**values):
            raise ImportRefused("Another recs_import stopped this one. Run one at a time.")


@contextmanager
def writing(name: str, digest: str) -> Iterator[ImportWriter]:
    """What the block writes counts only once the block has ended well."""
    source = Import.SOURCE_PREFIX + secrets.token_hex(4)
    record = primary(Import).create(source=source, name=name[:255], digest=digest)
    writer = ImportWriter(record)
    try:
        # A killed import cannot be told from a running one, so the newer one wins.
        for older in primary(Import).filter(pk__lt=record.pk):
            if older.status != Import.Status.FINISHED:
                discard(older)
        # One long transaction stops no checkout on a database server; on SQLite it stops all.
        is_sqlite = _connection().vendor == "sqlite"
        with _large_cache() if is_sqlite else transaction.atomic(using=_connection().alias):
            yield writer
            writer.update(status=Import.Status.FINISHED)
    except BaseException:
        discard(record)
        raise
    if record.rows:
        scheduling.request_rebuild(at_once=True, full=True)
    else:
        record.delete()


def discard(record: Import) -> int:
    """Deletes an import, unless its status has changed meanwhile. Returns the number of rows."""
    stored = primary(Import).filter(pk=record.pk)
    if not stored.filter(status=record.status).update(status=Import.Status.DISCARDED):
        return 0
    deleted = delete_in_batches(primary(Purchase).filter(source=record.source))
    deleted += delete_in_batches(primary(Interest).filter(source=record.source))
    stored.delete()
    if deleted:
        scheduling.request_rebuild(at_once=True, full=True)
    return deleted


@contextmanager
def _large_cache() -> Iterator[None]:
    """A batch that outgrows SQLite's cache is slow, and locks readers out until it commits."""
    with _connection().cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA cache_size").fetchone()
        cursor.execute(f"PRAGMA cache_size = -{SQLITE_CACHE_KB}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA cache_size = {usual}")


def _connection() -> Any:
    return connections[router.db_for_write(Purchase)]
