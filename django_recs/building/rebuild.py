"""One rebuild: read the shop, compute a build beside the live one, publish it, and clean up."""

import logging
import time
from collections.abc import Callable

from django.db import DatabaseError

from django_recs import privacy
from django_recs.building import cleanup, plan
from django_recs.building.changes import find_changes
from django_recs.building.full import build_in_full
from django_recs.building.lease import HeldLease, LeaseLost
from django_recs.building.plan import Mode
from django_recs.building.routine import build_on_live
from django_recs.building.writer import BuildWriter
from django_recs.db.bulk import filter_in, primary
from django_recs.mirror.codes import KeyEncoder
from django_recs.mirror.reconcile import last_id, reconcile, reconcile_recent
from django_recs.models import Build, Erasure, State
from django_recs.scheduling import schedule
from django_recs.shop import get_shop
from django_recs.signals import build_failed, build_finished
from django_recs.storage.manifest import Manifest

logger = logging.getLogger("django_recs")

# For requests that pinned a build which has to go at once, as it holds a forgotten customer.
READERS_GRACE = 0.5


def rebuild(mode: Mode, progress: Callable[[str], None] = lambda stage: None) -> Build | None:
    """Returns the published build, if any. Raises ``Busy`` if another builder holds the lease.

    Orders that come meanwhile leave another rebuild due, which the caller must see to.
    """
    full, compare_all = mode is Mode.FULL, mode is not Mode.AUTOMATIC
    skip_unchanged = mode in (Mode.AUTOMATIC, Mode.IF_CHANGED)
    with HeldLease() as lease:
        writer = BuildWriter(lease, progress, full=full)
        try:
            cleanup.drop_unpublished(lease, writer.build)
            if compare_all := compare_all or not writer.may_be_routine:
                privacy.sweep(get_shop())
            # Read before the purchases: a later erasure causes another rebuild.
            erasures = list(primary(Erasure).filter(is_pending=True).values_list("pk", flat=True))
            published = _build(writer, compare_all, skip_unchanged and not erasures)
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
    return writer.build


def _build(writer: BuildWriter, compare_all: bool, skip_unchanged: bool) -> Manifest | None:
    shop, live = get_shop(), writer.live
    may_skip = skip_unchanged and not writer.build.full and schedule.seconds_until_due() is None
    if live and (writer.may_be_routine or may_skip):
        last_line = last_id(shop.schema.line_model)
        if compare_all:
            reconcile(shop, KeyEncoder(), writer.progress)
        else:
            reconcile_recent(shop, live.last_line, writer.progress)
        changes = find_changes(shop, live)
        if may_skip and not len(changes):
            writer.build.delete()
            return None
        if writer.may_be_routine and plan.can_build_on(live, len(changes)):
            return build_on_live(shop, changes, last_line, writer)
        if not compare_all:
            privacy.sweep(shop)
    return build_in_full(shop, writer)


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
    cleanup.drop_replaced(lease, readable, since=(replaced or published).build)
    cleanup.trim_history()
    if erasures:
        with lease.writing():
            for done in filter_in(primary(Erasure), "pk", erasures):
                done.update(is_pending=False)
            State.revise()
