"""Gives a product that is newer than the build its lookalikes at once, and asks for a rebuild."""

from collections.abc import Iterator
from itertools import chain, islice

from django_recs.db import tenants
from django_recs.engine.ranking import codes
from django_recs.mirror.receivers import request_rebuild_after_commit
from django_recs.serving.candidates import Candidate
from django_recs.serving.likeness import Likeness
from django_recs.serving.resolving import ResolvedRequest
from django_recs.storage.snapshot import Snapshot

# A customer's own history says more than the page's product does, so this many lead their list.
IN_A_PERSONAL_LIST = 3

_asked_at_build: dict[tenants.Tenant, str] = {}


def with_lookalikes(
    ranked: Iterator[Candidate], resolved: ResolvedRequest, likeness: Likeness
) -> Iterator[Candidate]:
    """On a page whose products the ranker knows nothing of, similar ones come first."""
    list_type, page = resolved.list_type, resolved.page_products
    if list_type.product == "no" or not page or not all(map(likeness.is_new, page)):
        return ranked
    # Without a build every product is new, and the latest orders say more of what goes with it.
    may_fill_in = resolved.fill and likeness.snapshot is not None
    if not (list_type.finds_alternatives or may_fill_in):
        return ranked
    keys = [key for key in likeness.search(page[0]) if not likeness.rides_along(key)]
    first = list(islice(ranked, 1))
    floor = first[0].score if first else 1.0
    alike = [
        Candidate(key, floor * (1 + score), (codes.SIMILAR, source))
        for key, (score, source) in zip(keys, likeness.nearest(keys, page), strict=True)
        if source
    ]
    alike.sort(key=lambda one: -one.score)
    alike = alike[:IN_A_PERSONAL_LIST] if resolved.activity.products else alike
    taken = {one.key for one in alike}
    return chain(alike, (one for one in chain(first, ranked) if one.key not in taken))


def ask_for_a_rebuild(snapshot: Snapshot, alias: str) -> None:
    """For products that came with no signal, as by ``bulk_create``. Once for each build."""
    if _asked_at_build.get(tenants.current()) != snapshot.text:
        _asked_at_build[tenants.current()] = snapshot.text
        request_rebuild_after_commit(alias)
