"""Reads our tables once for each request, however many lists its page shows."""

from dataclasses import dataclass, field, replace

from django.db import router

from django_recs import scheduling
from django_recs.models import State
from django_recs.request_memory import RequestMemory
from django_recs.serving.revision import Revision, last_revision, revision_of
from django_recs.storage import live
from django_recs.storage.snapshot import Snapshot, snapshot_of


@dataclass(frozen=True, kw_only=True, slots=True)
class ServingState:
    """The live build, the rules, and one customer's activity. By default, none could be read."""

    # The database that they were read from.
    alias: str | None = None
    snapshot: Snapshot | None = None
    revision: Revision = field(default_factory=last_revision)
    activity: live.Activity = field(default_factory=live.Activity)


def choose_alias(memory: RequestMemory | None) -> str:
    """A router may answer differently each time, so a request asks it once."""
    if memory is None:
        return router.db_for_read(State)
    memory.alias = memory.alias or router.db_for_read(State)
    return memory.alias


def read_state(customer: str | None, memory: RequestMemory | None, alias: str) -> ServingState:
    """One query. A request keeps the build that it saw first, so that its lists agree."""
    states: dict[str | None, ServingState] = memory.readings if memory else {}
    if customer in states:
        return states[customer]
    first = next(iter(states.values()), None)
    if first and customer is None:
        return replace(first, activity=live.Activity())
    (manifest, token, due_at, wake_after), activity = live.read_state_row(alias, customer)
    snapshot = first.snapshot if first else snapshot_of(manifest, alias)
    scheduling.nudge(snapshot.manifest if snapshot else None, due_at, wake_after)
    state = states[customer] = ServingState(
        alias=alias, snapshot=snapshot, revision=revision_of(token, alias), activity=activity
    )
    return state
