"""One rebuild, from reconciling to publishing."""

import logging
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from django.db import DatabaseError
from django.utils import timezone

from django_recs.building import blocks, cleanup, plan
from django_recs.building.catalogue import read_catalogue
from django_recs.building.lease import HeldLease, LeaseLost
from django_recs.building.sources import Sources, assemble
from django_recs.building.writer import Writer
from django_recs.conf import conf
from django_recs.db.bulk import primary
from django_recs.engine.data import Arrays, BuildOptions
from django_recs.engine.training.learning import learn
from django_recs.engine.training.prepare import prepare
from django_recs.mirror.arrays import PurchaseArrays, read_other_sources
from django_recs.mirror.codes import KeyEncoder
from django_recs.mirror.reconcile import reconcile
from django_recs.models import Build, ForgottenCustomer, Similarity, State
from django_recs.scheduling import schedule
from django_recs.shop import get_shop
from django_recs.signals import build_failed, build_finished
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest

logger = logging.getLogger("django_recs")

Progress = Callable[[str], None]

# For requests that pinned a build which has to go at once, as it holds a forgotten customer.
READERS_GRACE = 0.5


def rebuild(
    *,
    full: bool = False,
    skip_unchanged: bool = False,
    wake_next: bool = True,
    progress: Progress = lambda stage: None,
) -> Build | None:
    """Returns the published build. Raises ``Busy`` if another builder holds the lease.

    Without ``wake_next``, the caller sees to orders that come during the rebuild.
    """
    with HeldLease() as lease:
        run = _Rebuild(lease, progress)
        try:
            published = run.build_and_publish(full=full, skip_unchanged=skip_unchanged)
        except BaseException as error:
            run.record_failure(error)
            build_failed.send_robust(Build, build=run.build, error=error)
            raise
        if published is None:
            return None
        try:
            run.clean_up(published)
        except (DatabaseError, LeaseLost):
            logger.exception("Old builds could not be deleted; the next rebuild will do it.")
    build_finished.send_robust(Build, build=run.build)
    if wake_next and State.load().due_at is not None:
        schedule.wake_runner()
    return run.build


class _Rebuild:
    def __init__(self, lease: HeldLease, progress: Progress) -> None:
        self.lease = lease
        self.report = progress
        self.encoder = KeyEncoder()
        # Read before the purchases: whatever comes later causes another rebuild.
        self.state = State.load()
        self.forgotten = primary(ForgottenCustomer).order_by("pk").last()
        self.live = Manifest.loads(self.state.manifest)
        self.build = primary(Build).create(strategy=conf.strategy)
        self.writer = Writer(self.build, lease, self.live)
        self.options = BuildOptions(strategy=conf.strategy, neighbours=conf.neighbours)
        self.stage_saved_at = 0.0

    def progress(self, stage: str) -> None:
        self.report(stage)
        self.build.stage = stage[:100]
        if time.monotonic() - self.stage_saved_at > 1:
            self.stage_saved_at = time.monotonic()
            with self.lease.writing():
                self.build.save(update_fields=["stage"])

    def build_and_publish(self, *, full: bool, skip_unchanged: bool) -> Manifest | None:
        live = self.live
        skip_unchanged = skip_unchanged and schedule.seconds_until_due() is None
        cleanup.drop_unpublished(self.lease, live.build if live else 0, self.build)
        full = full or self.state.full_requested or self.forgotten is not None
        sources, model = self.read_sources(None if full else live)
        if skip_unchanged and not full and live and live.fingerprint == sources.fingerprint:
            self.build.delete()
            return None
        with self.lease.writing():
            schedule.record_start(takes_full_request=self.state.full_requested)
        self.build.full = model is None
        base = None if self.build.full else live

        learning_started = time.monotonic()
        learns = plan.must_learn(live, sources)
        if learns:
            self.progress("Learning from past orders")
            weights = learn(sources.dataset, self.options, self.progress)
            self.writer.replace_part("weights", parts.pack(weights))
        learning_seconds = time.monotonic() - learning_started

        self.progress("Fitting embeddings and trends" if base is None else "Updating trends")
        prepared = prepare(sources.dataset, self.options, model)
        if base is None:
            self.writer.replace_part("model", parts.pack(prepared.model))
        self.writer.replace_part("trends", parts.pack(prepared.trends, compress=True))
        self.writer.replace_part("keys", parts.pack(sources.keys.to_arrays()))
        self.write_rows(sources, prepared.inputs, base)

        now = time.time()
        manifest = Manifest(
            build=self.build.pk,
            base=base.base if base else self.build.pk,
            strategy=self.options.strategy,
            neighbours=self.options.neighbours,
            parts=self.writer.parts,
            fingerprint=sources.fingerprint,
            built_at=now,
            base_built_at=base.base_built_at if base else now,
            purchases=sources.purchases,
            drift=plan.drift(base, sources.purchases) if base else 0,
            learnt_at=live.learnt_at if live and not learns else now,
            learnt_from=live.learnt_from if live and not learns else sources.purchases,
        )
        self.publish(manifest, sources, cost=self.build.seconds - learning_seconds)
        return manifest

    def read_sources(self, base: Manifest | None) -> tuple[Sources, Arrays | None]:
        """Also returns the model of ``base``, if this can be a routine build on top of it."""
        shop = get_shop()
        ledger = reconcile(shop, self.encoder, self.progress).ledger
        self.progress("Reading the catalogue")
        if others := list(read_other_sources(self.encoder)):
            ledger = PurchaseArrays.joined([ledger, *others])
        catalogue = read_catalogue(shop.schema)
        if base is not None and plan.can_build_on(base, len(ledger)):
            kept = parts.load({name: base.parts[name][0] for name in ("keys", "model")})
            keys = parts.ItemKeys.from_arrays(kept["keys"])
            return assemble(ledger, catalogue, self.encoder, keys), kept["model"]
        return assemble(ledger, catalogue, self.encoder, None), None

    def write_rows(self, sources: Sources, inputs: Arrays, base: Manifest | None) -> None:
        customers = plan.read_stored(base, Similarity.Kind.CUSTOMER, self.encoder)
        products = plan.read_stored(base, Similarity.Kind.PRODUCT, self.encoder)
        stored = customers.of(sources.customers)
        # One order changes the exact neighbours of customers who did not place it.
        exact = self.options.strategy == "neighbours"
        arrays: dict[str, Any] = {
            **{f"inputs.{name}": array for name, array in inputs.items()},
            "exact": np.array(exact),
            "customer.todo": _where((stored != sources.customer_fingerprints) | exact),
            "customer.keys": parts.pack_texts(self.encoder.decode(sources.customers)),
            "customer.fingerprints": stored if exact else sources.customer_fingerprints,
            "product.todo": _where(products.of(sources.products) != sources.product_fingerprints),
            "product.keys": parts.pack_texts(sources.keys.products),
            "product.fingerprints": sources.product_fingerprints,
        }
        work = blocks.Work(self.build.pk, arrays)
        # One block of each kind is done before another worker could load the arrays.
        if conf.workers > 1 and len(work.blocks) > 2:
            blocks.write_together(work, self.writer, self.progress, helpers=conf.workers - 1)
        else:
            blocks.write_alone(work, self.writer, self.progress)
        kind = Similarity.Kind.CUSTOMER.value
        gone = self.encoder.decode(customers.gone(sources.customers))
        self.writer.add_rows([(self.build.pk, kind, key, 0, "", b"") for key in gone])

    def publish(self, manifest: Manifest, sources: Sources, cost: float) -> None:
        self.progress("Publishing")
        build = self.build
        build.purchases = sources.purchases
        build.customers = len(sources.dataset.identified)
        build.repeat_customers = sources.repeat_customers
        build.products = len(sources.keys.products)
        build.status, build.stage, build.finished_at = Build.Status.LIVE, "", timezone.now()
        with self.lease.writing():
            primary(Build).filter(status=Build.Status.LIVE).update(status=Build.Status.REPLACED)
            build.save()
            State.change(manifest=manifest.dumps())
            schedule.record_success(self.state.requested, cost)

    def clean_up(self, published: Manifest) -> None:
        self.report("Deleting old builds")
        # The build that was just replaced stays until the next, for requests that pinned it.
        readable = [self.live, published] if self.live else [published]
        if self.forgotten is not None:
            time.sleep(READERS_GRACE)
            readable = [published]
        cleanup.drop_replaced(self.lease, readable)
        cleanup.trim_history()
        if self.forgotten is not None:
            with self.lease.writing():
                primary(ForgottenCustomer).filter(pk__lte=self.forgotten.pk).delete()
                State.revise()

    def record_failure(self, error: BaseException) -> None:
        build = self.build
        build.status, build.finished_at = Build.Status.FAILED, timezone.now()
        build.error = "".join(traceback.format_exception_only(error)).strip()[-5000:]
        logger.error("%s failed.", build, exc_info=error)
        try:
            if not isinstance(error, LeaseLost):
                # Read again: the error may have come just after publishing was committed.
                live = Manifest.loads(State.load().manifest)
                if live and live.build == build.pk:
                    return
                # First, as it frees the room that a full disk needs for the rest.
                cleanup.drop_unpublished(self.lease, live.build if live else 0, build)
                schedule.record_failure()
            build.save()
            cleanup.trim_history()
        except (DatabaseError, LeaseLost):
            logger.exception("The failure could not be recorded.")


def _where(chosen: Any) -> Any:
    return np.flatnonzero(chosen).astype(np.int32)
