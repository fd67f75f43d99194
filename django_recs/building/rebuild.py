"""One rebuild: read the shop, compute a build beside the live one, publish it, and clean up."""

import logging
from collections.abc import Callable

from django.db import DatabaseError

from django_recs.building.full import build_in_full
from django_recs.building.lease import HeldLease, LeaseLost
from django_recs.building.plan import Mode, Plan, choose_plan
from django_recs.building.routine import build_on_live
from django_recs.building.writer import BuildWriter
from django_recs.mirror.reconcile import Reconciler
from django_recs.models import Build
from django_recs.shop import get_shop
from django_recs.signals import build_failed, build_finished

logger = logging.getLogger("django_recs")


def rebuild(mode: Mode, progress: Callable[[str], None] = lambda stage: None) -> Build | None:
    """Returns the published build, if any. Raises ``Busy`` if another builder holds the lease.

    Orders that come meanwhile leave another rebuild due, which the caller must see to.
    """
    with HeldLease() as lease:
        writer = BuildWriter(lease, progress, full=mode is Mode.FULL)
        try:
            writer.drop_unpublished()
            reconciler = Reconciler(get_shop(), writer.progress)
            plan = choose_plan(mode, writer, reconciler)
            if plan is Plan.NOTHING:
                writer.build.delete()
                return None
            if plan is Plan.FULL:
                build_in_full(reconciler, writer)
            else:
                build_on_live(plan, writer)
        except BaseException as error:
            writer.fail(error)
            build_failed.send_robust(Build, build=writer.build, error=error)
            raise
        try:
            progress("Deleting old builds")
            writer.clean_up()
        except (DatabaseError, LeaseLost):
            logger.exception("Old builds could not be deleted; the next rebuild will do it.")
    build_finished.send_robust(Build, build=writer.build)
    return writer.build
