"""Computes and stores ``Similarity`` rows a block at a time, here or on several workers."""

import logging
import os
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import router, transaction
from django.db.models import Sum

from django_recs.building.writer import ROW_COLUMNS, Row, Writer
from django_recs.conf import conf
from django_recs.db.bulk import bulk_insert, primary
from django_recs.engine.data import Arrays
from django_recs.engine.data.arrays import section
from django_recs.engine.training.rows import RowBuilder
from django_recs.mirror.codes import text_hash
from django_recs.models import Block, Similarity
from django_recs.scheduling import celery_runner
from django_recs.shop.keys import pack
from django_recs.storage import parts

logger = logging.getLogger("django_recs")

SUBJECTS_PER_BLOCK = 2000


@dataclass(frozen=True)
class Work:
    """All that a block's rows are computed from, as arrays that can go to another worker.

    Beside the engine's ``inputs.*`` there are, for each kind of subject, the positions to compute
    (``todo``), and every position's key and fingerprint.
    """

    build: int
    arrays: Arrays

    @cached_property
    def blocks(self) -> list[tuple[str, int]]:
        return [
            (kind, start)
            for kind in Similarity.Kind.values
            for start in range(0, len(self.arrays[f"{kind}.todo"]), SUBJECTS_PER_BLOCK)
        ]

    def rows(self, number: int) -> list[Row]:
        kind, start = self.blocks[number]
        positions = self.arrays[f"{kind}.todo"][start : start + SUBJECTS_PER_BLOCK]
        if kind == Similarity.Kind.CUSTOMER:
            return self._customer_rows(positions)
        keys, fingerprints = self._keys[kind], self.arrays["product.fingerprints"][positions]
        return [
            (self.build, kind, keys[position], fingerprint, "", data)
            for position, fingerprint, data in zip(
                positions.tolist(),
                fingerprints.tolist(),
                self._builder.product_rows(positions),
                strict=True,
            )
        ]

    def _customer_rows(self, positions: Any) -> list[Row]:
        """In an exact build a fingerprint is of the row itself, and only changed rows are kept."""
        kind = Similarity.Kind.CUSTOMER.value
        keys, count = self._keys[kind], len(self._keys[kind])
        exact = bool(self.arrays["exact"])
        rows = []
        for position, fingerprint, row in zip(
            positions.tolist(),
            self.arrays["customer.fingerprints"][positions].tolist(),
            self._builder.customer_rows(positions),
            strict=True,
        ):
            neighbours = pack([keys[n] if n < count else "" for n in row.neighbours.tolist()])
            if exact:
                stored, fingerprint = fingerprint, text_hash(neighbours.encode() + row.data)
                if fingerprint == stored:
                    continue
            rows.append((self.build, kind, keys[position], fingerprint, neighbours, row.data))
        return rows

    @cached_property
    def _builder(self) -> RowBuilder:
        return RowBuilder(section("inputs", self.arrays))

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        kinds = Similarity.Kind.values
        return {kind: parts.unpack_texts(self.arrays[f"{kind}.keys"]) for kind in kinds}


def write_alone(work: Work, writer: Writer, progress: Callable[[str], None]) -> None:
    for number in range(len(work.blocks)):
        progress(f"Finding neighbours: block {number + 1} of {len(work.blocks)}")
        writer.add_rows(work.rows(number))


def write_together(
    work: Work, writer: Writer, progress: Callable[[str], None], helpers: int
) -> None:
    """The leader works too, and never waits: it ends by redoing blocks that others still hold."""
    progress("Sharing the work")
    writer.add_part("work", parts.pack(work.arrays))
    with writer.lease.writing():
        primary(Block).bulk_create(
            Block(build=work.build, number=n) for n in range(len(work.blocks))
        )
    blocks = primary(Block).filter(build=work.build)
    # Twice as many as needed: this worker may prefetch a message, and then holds it until it ends.
    calls_left = 2 * helpers if _call_helpers(work.build, 2 * helpers) else 0
    unfinished = blocks.filter(done=False).order_by("number").values_list("number", flat=True)
    while (number := _claim(work.build)) is not None or (number := unfinished.first()) is not None:
        progress(f"Finding neighbours: block {number + 1} of {len(work.blocks)}")
        _finish(work, number, writer.lease.writing)
        if calls_left and len(_other_workers(work.build)) < helpers:
            calls_left = calls_left - 1 if _call_helpers(work.build, 1) else 0
    totals = blocks.aggregate(rows=Sum("rows_written"), size=Sum("bytes_written"))
    writer.count(totals["rows"] or 0, totals["size"] or 0)


def help_with(build: int) -> None:
    """Computes blocks until none is left, unless the build has all the workers that it may."""
    if len(_other_workers(build)) >= conf.workers:
        return
    work = None
    while (number := _claim(build)) is not None:
        try:
            work = work or Work(build, parts.load({"work": build})["work"])
        except parts.MissingPart:
            break
        _finish(work, number, lambda: transaction.atomic(using=router.db_for_write(Block)))


def _call_helpers(build: int, count: int) -> bool:
    try:
        for _ in range(count):
            celery_runner.send("compute_blocks", build)
    except Exception:
        logger.exception("No other worker could be asked to help; building alone.")
        return False
    return True


def _other_workers(build: int) -> set[str]:
    taken = primary(Block).filter(build=build).exclude(worker__in=("", _worker_name()))
    return set(taken.values_list("worker", flat=True))


def _claim(build: int) -> int | None:
    free = primary(Block).filter(build=build, worker="", done=False)
    while (number := free.order_by("number").values_list("number", flat=True).first()) is not None:
        if free.filter(number=number).update(worker=_worker_name()):
            return number
    return None


def _finish(work: Work, number: int, writing: Callable[[], AbstractContextManager[Any]]) -> None:
    """Of two who computed a block, the first stores it. Nobody does if the build was given up."""
    rows = work.rows(number)
    size = Writer.size_of(rows)
    with writing():
        block = primary(Block).filter(build=work.build, number=number, done=False)
        if block.update(
            done=True, worker=_worker_name(), rows_written=len(rows), bytes_written=size
        ):
            bulk_insert(Similarity, ROW_COLUMNS, rows)
            logger.info("Stored block %d of build %d.", number, work.build)


def _worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"[-100:]
