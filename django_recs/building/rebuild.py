"""One rebuild: read the shop, compute a build beside the live one, publish it, and clean up."""

import logging
import time
from collections.abc import Callable

from django.db import DatabaseError

from django_recs import privacy
from django_recs.building import blocks, cleanup, plan, rows
from django_recs.building.catalogue import read_catalogue
from django_recs.building.lease import HeldLease, LeaseLost
from django_recs.building.sources import Sources, all_lines, assemble
from django_recs.building.writer import BuildWriter
from django_recs.conf import conf
from django_recs.db.bulk import filter_in, primary
from django_recs.engine.data import Arrays, BuildOptions
from django_recs.engine.training.learning import learn
from django_recs.engine.training.prepare import prepare
from django_recs.mirror.codes import KeyEncoder
from django_recs.mirror.reconcile import reconcile
from django_recs.models import Build, Erasure, State
from django_recs.scheduling import schedule
from django_recs.shop import get_shop
from django_recs.signals import build_failed, build_finished
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest

logger = logging.getLogger("django_recs")

# For requests that pinned a build which has to go at once, as it holds a forgotten customer.
READERS_GRACE = 0.5


def rebuild(
    *,
    full: bool = False,
    skip_unchanged: bool = False,
    wake_next: bool = True,
    progress: Callable[[str], None] = lambda stage: None,
) -> Build | None:
    """Returns the published build. Raises ``Busy`` if another builder holds the lease.

    Without ``wake_next``, the caller sees to orders that come during the rebuild.
    """
    with HeldLease() as lease:
        writer = BuildWriter(lease, progress, full=full)
        try:
            privacy.sweep(get_shop())
            # Read before the purchases: a later erasure causes another rebuild.
            erasures = list(primary(Erasure).filter(is_pending=True).values_list("pk", flat=True))
            writer.build.full |= bool(erasures)
            published = _build(writer, skip_unchanged)
        except BaseException as error:
            writer.fail(error)
            build_failed.send_robust(Build, build=writer.build, error=error)
            raise
        if published is None:
            return None
        try:
            progress("Deleting old builds")
            _clean_up(lease, writer.live, published, erasures)
        except (DatabaseError, LeaseLost):
            logger.exception("Old builds could not be deleted; the next rebuild will do it.")
    build_finished.send_robust(Build, build=writer.build)
    if wake_next and State.load().due_at is not None:
        schedule.wake_runner()
    return writer.build


def _build(writer: BuildWriter, skip_unchanged: bool) -> Manifest | None:
    live, encoder = writer.live, KeyEncoder()
    options = BuildOptions(strategy=conf.strategy, neighbours=conf.neighbours)
    may_skip = skip_unchanged and not writer.build.full and schedule.seconds_until_due() is None
    cleanup.drop_unpublished(writer.lease, writer.build)

    sources, model = _read_sources(writer, encoder)
    if may_skip and live and live.fingerprint == sources.fingerprint:
        writer.build.delete()
        return None
    # A routine build stands on the live one. A full build has no base.
    base = None if model is None else live
    writer.begin(full=base is None)

    started = time.monotonic()
    if learns := plan.must_learn(live, sources):
        writer.progress("Learning from past orders")
        writer.replace_part("weights", parts.pack(learn(sources.dataset, options, writer.progress)))
    learning_seconds = time.monotonic() - started

    writer.progress("Updating trends" if base else "Fitting embeddings and trends")
    prepared = prepare(sources.dataset, options, model)
    if base is None:
        writer.replace_part("model", parts.pack(prepared.model))
    writer.replace_part("trends", parts.pack(prepared.trends, compress=True))
    writer.replace_part("keys", parts.pack(sources.keys.to_arrays()))

    todo, emptied = rows.changed_since(base, sources, prepared.inputs, encoder)
    blocks.lead(todo, writer)
    writer.add_rows(emptied)

    now = time.time()
    manifest = Manifest(
        build=writer.build.pk,
        base=base.base if base else writer.build.pk,
        strategy=options.strategy,
        neighbours=options.neighbours,
        parts=writer.parts,
        fingerprint=sources.fingerprint,
        built_at=now,
        base_built_at=base.base_built_at if base else now,
        purchases=sources.purchases,
        drift=plan.drift(base, sources.purchases) if base else 0,
        learnt_at=live.learnt_at if live and not learns else now,
        learnt_from=live.learnt_from if live and not learns else sources.purchases,
    )
    writer.publish(manifest, sources, cost=writer.build.seconds - learning_seconds)
    return manifest


def _read_sources(writer: BuildWriter, encoder: KeyEncoder) -> tuple[Sources, Arrays | None]:
    """Also returns the live build's model, if this can be a routine build on top of it."""
    shop, live = get_shop(), writer.live
    purchases = reconcile(shop, encoder, writer.progress).purchases
    writer.note_purchases_read()
    writer.progress("Reading the catalogue")
    purchases = all_lines(shop, purchases, encoder)
    products = read_catalogue(shop.schema)
    if (
        writer.build.full
        or live is None
        or not plan.can_build_on(live, int((purchases.kind == 0).sum()))
    ):
        return assemble(purchases, products, encoder, None), None
    kept = parts.load({name: live.parts[name][0] for name in ("keys", "model")})
    keys = parts.ItemKeys.from_arrays(kept["keys"])
    return assemble(purchases, products, encoder, keys), kept["model"]


def _clean_up(
    lease: HeldLease,
    replaced: Manifest | None,
    published: Manifest,
    erasures: list[int],
) -> None:
    # The build that was just replaced stays until the next, for requests that pinned it.
    readable = [replaced, published] if replaced else [published]
    if erasures:
        time.sleep(READERS_GRACE)
        readable = [published]
    cleanup.drop_replaced(lease, readable)
    cleanup.trim_history()
    if erasures:
        with lease.writing():
            for done in filter_in(primary(Erasure), "pk", erasures):
                done.update(is_pending=False)
            State.revise()
