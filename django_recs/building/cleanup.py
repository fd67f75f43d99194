"""Deletes what no reader needs, so that storage stays flat."""

import time
from collections.abc import Sequence
from typing import Any

from django.db import connections
from django.db.models import Q, QuerySet
from django.utils import timezone

from django_recs.building.lease import HeldLease
from django_recs.conf import INTEREST_LIFETIME
from django_recs.db.bulk import batched, primary
from django_recs.models import Block, Build, Interest, Part, Similarity
from django_recs.shop import clock
from django_recs.storage.manifest import Manifest

BUILDS_LISTED = 50
_ROWS_PER_DELETE = 5000


def drop_unpublished(lease: HeldLease, live_build: int, current: Build) -> None:
    """What failed and killed builders left. It must go before a later build's range covers it."""
    with lease.writing():
        # Blocks first: without its block, a straggling worker stores nothing.
        primary(Block).filter(build__gt=live_build).delete()
        primary(Build).filter(status=Build.Status.RUNNING).exclude(pk=current.pk).update(
            status=Build.Status.FAILED,
            finished_at=timezone.now(),
            error="The builder stopped before it finished: it was killed, or it stalled.",
        )
    _delete(lease, primary(Similarity).filter(build__gt=live_build))
    _delete(lease, primary(Part).filter(build__gt=live_build), size=4)


def drop_replaced(lease: HeldLease, readable: Sequence[Manifest]) -> None:
    """Keeps what the ``readable`` builds consist of; the oldest comes first."""
    oldest = readable[0]
    rows = primary(Similarity)
    _delete(lease, rows.filter(build__lt=oldest.base))
    if oldest.build != oldest.base:
        for kind in Similarity.Kind.values:
            rewritten = rows.filter(build=oldest.build, kind=kind).values_list("key", flat=True)
            for keys in batched(list(rewritten)):
                with lease.writing():
                    rows.filter(kind=kind, key__in=keys, build__lt=oldest.build).delete()
    needed = Q()
    for manifest in readable:
        for name, (build, _) in manifest.parts.items():
            needed |= Q(name=name, build=build)
    _delete(lease, primary(Part).exclude(needed), size=4)
    _delete(lease, primary(Block).filter(build__lt=readable[-1].build))
    _delete(lease, primary(Interest).filter(timestamp__lt=clock.now() - INTEREST_LIFETIME))


def trim_history() -> None:
    builds = primary(Build).exclude(status=Build.Status.LIVE)
    if first_dropped := builds.order_by("-pk").values_list("pk", flat=True)[BUILDS_LISTED:][:1]:
        builds.filter(pk__lte=first_dropped[0]).delete()


def _delete(lease: HeldLease, rows: QuerySet[Any], size: int = _ROWS_PER_DELETE) -> None:
    while found := list(rows.values_list("pk", flat=True)[:size]):
        started = time.monotonic()
        with lease.writing():
            for batch in batched(found):
                primary(rows.model).filter(pk__in=batch).delete()
        if len(found) < size:
            return
        if connections[rows.db].vendor == "sqlite":
            # SQLite has no queue of writers: without a pause, a waiting checkout would starve.
            time.sleep((time.monotonic() - started) / 2)
