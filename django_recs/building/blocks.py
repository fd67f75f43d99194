"""Stores a build's rows block by block, alone or with the help of other Celery workers.

Nobody claims a block, so nobody waits for one. Each worker picks from its own part of the blocks
that are left; if two pick the same, the first to finish stores it.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from django_recs.building import rows
from django_recs.building.writer import BuildWriter
from django_recs.conf import conf
from django_recs.db.bulk import primary
from django_recs.models import Build
from django_recs.scheduling import celery_runner
from django_recs.storage import parts

logger = logging.getLogger("django_recs")


def lead(todo: rows.RowsToCompute, writer: BuildWriter) -> None:
    """Returns when every block is stored."""
    build, count = writer.build.pk, len(todo.blocks)
    with writer.lease.writing():
        _running(build).update(blocks_left=list(range(count)))
    # One block of each kind is done before another worker could load the arrays.
    if conf.workers > 1 and count > 2:
        writer.progress("Sharing the work")
        writer.add_part("work", parts.pack(todo.arrays))
        try:
            # Twice as many as needed: this worker may prefetch some, and hold them until it ends.
            for _ in range(2 * (conf.workers - 1)):
                celery_runner.send("compute_blocks", build)
        except Exception:
            logger.exception("No other worker could be asked to help; building alone.")
    while left := _blocks_left(build):
        writer.progress(f"Finding neighbours: block {count - len(left) + 1} of {count}")
        _store(build, todo, left[0], writer.lease.writing)


def help_with(build: int) -> None:
    """Computes blocks until none is left, unless the build has all the workers that it may."""
    running = _running(build)
    atomic = partial(transaction.atomic, using=running.db)
    with atomic():
        if not running.filter(helpers__lt=conf.workers - 1).update(helpers=F("helpers") + 1):
            return
        place = running.get().helpers
    todo = None
    with suppress(parts.MissingPart):
        while left := _blocks_left(build):
            todo = todo or rows.RowsToCompute(parts.load({"work": build})["work"])
            _store(build, todo, left[len(left) * place // conf.workers], atomic)


def _store(
    build: int,
    todo: rows.RowsToCompute,
    block: int,
    atomic: Callable[[], AbstractContextManager[Any]],
) -> None:
    computed, running = todo.compute(block), _running(build)
    with atomic():
        # This ends by locking the build's row, so the blocks that are left cannot change below.
        rows.insert(build, computed)
        if block in (left := _blocks_left(build)):
            running.update(blocks_left=[other for other in left if other != block])
        else:
            transaction.set_rollback(True, using=running.db)


def _running(build: int) -> QuerySet[Build]:
    return primary(Build).filter(pk=build, status=Build.Status.RUNNING)


def _blocks_left(build: int) -> list[int]:
    """None are left of a build that was given up."""
    return _running(build).values_list("blocks_left", flat=True).first() or []
