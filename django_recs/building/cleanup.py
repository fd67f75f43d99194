"""Deletes what no reader needs, so that storage stays flat."""

from collections.abc import Sequence

from django.db.models import Q
from django.utils import timezone

from django_recs.building.lease import HeldLease
from django_recs.conf import INTEREST_LIFETIME
from django_recs.db.bulk import KEYS_PER_QUERY, delete_in_batches, filter_in, primary
from django_recs.models import Build, Interest, Part, Similarity, State
from django_recs.shop import clock
from django_recs.storage.manifest import Manifest, live_build

BUILDS_LISTED = 50
_PARTS_PER_DELETE = 4


def drop_unpublished(lease: HeldLease, current: Build) -> None:
    """What failed and killed builders left. It must go before a later build's range covers it."""
    live = live_build(State.load().manifest)
    with lease.writing():
        # First, so that a straggling helper stores nothing more.
        primary(Build).filter(pk__gt=live).update(blocks_left=[])
        primary(Build).filter(status=Build.Status.RUNNING).exclude(pk=current.pk).update(
            status=Build.Status.FAILED,
            finished_at=timezone.now(),
            error="The builder stopped before it finished: it was killed, or it stalled.",
        )
    delete_in_batches(primary(Similarity).filter(build__gt=live), transaction=lease.writing)
    delete_in_batches(primary(Part).filter(build__gt=live), _PARTS_PER_DELETE, lease.writing)


def drop_replaced(lease: HeldLease, readable: Sequence[Manifest], since: int) -> None:
    """Keeps what the ``readable`` builds consist of; the oldest comes first."""
    oldest = readable[0]
    rows = primary(Similarity)
    outdated = rows.filter(build__lt=oldest.base)
    if len(readable) > 1 and readable[-1].build != readable[-1].base:
        # An earlier full build is as large as the shop, so a routine one deletes only some of it.
        outdated = rows.filter(pk__in=list(outdated.values_list("pk", flat=True)[:KEYS_PER_QUERY]))
    delete_in_batches(outdated, transaction=lease.writing)
    # Rows that later ones have replaced. Earlier clean-ups have seen to the builds before these.
    rewritten = rows.filter(build__range=(max(since, oldest.base + 1), oldest.build))
    for build, kind in rewritten.values_list("build", "kind").distinct():
        keys = rewritten.filter(build=build, kind=kind).values_list("key", flat=True)
        for replaced in filter_in(rows.filter(kind=kind).exclude(build__gte=build), "key", keys):
            with lease.writing():
                replaced.delete()
    needed = Q()
    for manifest in readable:
        for name, (build, _) in manifest.parts.items():
            needed |= Q(name=name, build=build)
    delete_in_batches(primary(Part).exclude(needed), _PARTS_PER_DELETE, lease.writing)
    delete_in_batches(
        primary(Interest).filter(timestamp__lt=clock.now() - INTEREST_LIFETIME),
        transaction=lease.writing,
    )


def trim_history() -> None:
    builds = primary(Build).exclude(status=Build.Status.LIVE)
    if first_dropped := builds.order_by("-pk").values_list("pk", flat=True)[BUILDS_LISTED:][:1]:
        builds.filter(pk__lte=first_dropped[0]).delete()
