"""Writes one build beside the live one, and takes it from running to live or failed."""

import logging
import time
import traceback
from collections.abc import Callable, Sequence

from django.db import DatabaseError
from django.db.models import F
from django.utils import timezone

from django_recs.building import cleanup, plan, rows
from django_recs.building.catalogue import ShopProducts
from django_recs.building.lease import HeldLease, LeaseLost
from django_recs.conf import conf
from django_recs.db.bulk import batched, bulk_insert, filter_in, primary
from django_recs.engine.data import Arrays
from django_recs.engine.training.prepare import Prepared
from django_recs.mirror.codes import text_hash
from django_recs.models import Build, Part, Removal, State
from django_recs.scheduling import schedule
from django_recs.storage.manifest import Manifest, live_build
from django_recs.storage.parts import PIECE_BYTES, pack

logger = logging.getLogger("django_recs")


class BuildWriter:
    """Each write is a short transaction, which commits only while the lease is held."""

    def __init__(self, lease: HeldLease, report: Callable[[str], None], *, full: bool) -> None:
        self.lease = lease
        self._report = report
        self._stage_saved_at = 0.0
        # Read before the purchases: a request that comes later causes another rebuild.
        self._state = State.load()
        self.live = Manifest.loads(self._state.manifest)
        # The new manifest's parts: the live build's, until they are replaced.
        self.parts = dict(self.live.parts) if self.live else {}
        # A full build that failed or was killed is still owed.
        owed = primary(Build).filter(pk__gt=live_build(self._state.manifest), full=True)
        full = full or self._state.full_requested or owed.exists()
        self.build = primary(Build).create(strategy=conf.strategy, full=full)
        self.may_be_routine = not full and self.live is not None and plan.can_build_on(self.live)
        self._row = primary(Build).filter(pk=self.build.pk)

    def progress(self, stage: str) -> None:
        self._report(stage)
        self.build.stage = stage[:100]
        if time.monotonic() - self._stage_saved_at > 1:
            self._stage_saved_at = time.monotonic()
            with self.lease.writing():
                self.build.save(update_fields=["stage"])

    def begin(self, *, full: bool) -> None:
        self.build.full = full
        with self.lease.writing():
            self.build.save(update_fields=["full"])
            schedule.record_start(takes_full_request=self._state.full_requested)

    def replace_sales(self, prepared: Prepared, products: ShopProducts) -> None:
        """The parts that every build writes, unless they are unchanged."""
        self.replace_part("trends", prepared.trends, compress=True)
        self.replace_part("totals", prepared.totals, compress=True)
        self.replace_part("keys", products.to_arrays())

    def replace_part(self, name: str, arrays: Arrays, *, compress: bool = False) -> None:
        data = pack(arrays, compress=compress)
        digest = f"{text_hash(data):x}"
        if name not in self.parts or self.parts[name][1] != digest:
            self.add_part(name, data)
            self.parts[name] = (self.build.pk, digest)

    def add_part(self, name: str, data: bytes) -> None:
        for number, start in enumerate(range(0, len(data), PIECE_BYTES)):
            piece = data[start : start + PIECE_BYTES]
            with self.lease.writing():
                row = (self.build.pk, name, number, piece)
                bulk_insert(Part, ("build", "name", "piece", "data"), [row])
                self._row.update(bytes_written=F("bytes_written") + len(piece))

    def add_rows(self, new: Sequence[rows.SimilarityRow]) -> None:
        for batch in batched(new, rows.SUBJECTS_PER_BLOCK):
            with self.lease.writing():
                rows.insert(self.build.pk, batch)

    def publish(
        self, manifest: Manifest, counts: dict[str, int], removals: list[int], cost: float
    ) -> None:
        """One transaction, after which every list reads the new build."""
        self.progress("Publishing")
        with self.lease.writing():
            primary(Build).filter(status=Build.Status.LIVE).update(status=Build.Status.REPLACED)
            self._finish(status=Build.Status.LIVE, stage="", **counts)
            for taken_in in filter_in(primary(Removal), "pk", removals):
                taken_in.delete()
            State.change(manifest=manifest.dumps())
            schedule.record_success(self._state.requested, cost)

    def fail(self, error: BaseException) -> None:
        build = self.build
        build.status = Build.Status.FAILED
        build.error = "".join(traceback.format_exception_only(error)).strip()[-5000:]
        logger.error("%s failed.", build, exc_info=error)
        try:
            # The error may have come just after publishing was committed.
            if live_build(State.load().manifest) == build.pk:
                return
            if not isinstance(error, LeaseLost):
                # First, as it frees the room that a full disk needs for the rest.
                cleanup.drop_unpublished(self.lease, build)
                schedule.record_failure()
            self._finish(status=build.status, stage=build.stage, error=build.error)
            cleanup.trim_history()
        except (DatabaseError, LeaseLost, Build.DoesNotExist):
            logger.exception("The failure could not be recorded.")

    def _finish(self, **values: object) -> None:
        self._row.update(finished_at=timezone.now(), **values)
        self.build.refresh_from_db(using=self._row.db)
