"""Reads our tables once for each request, however many lists its page shows."""

from collections.abc import Sequence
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
    """The live build, the rules, and customers' activity. By default, none could be read."""

    # The database that they were read from.
    alias: str | None = None
    snapshot: Snapshot | None = None
    revision: Revision = field(default_factory=last_revision)
    activities: dict[str, live.Activity] = field(default_factory=dict)

    def activity_of(self, customer: str | None) -> live.Activity:
        return self.activities.get(customer or "") or live.Activity()


def choose_alias(memory: RequestMemory | None) -> str:
    """A router may answer differently each time, so a request asks it once."""
    if memory is None:
        return router.db_for_read(State)
    memory.alias = memory.alias or router.db_for_read(State)
    return memory.alias


def read_state(customers: Sequence[str], memory: RequestMemory | None, alias: str) -> ServingState:
    """One query for one customer. A request keeps its first build, so that its lists agree."""
    if len(customers) > 1:
        activities = live.read_activities(alias, customers)
        return replace(read_state([], memory, alias), activities=activities)
    customer = customers[0] if customers else None
    states: dict[str | None, ServingState] = memory.readings if memory else {}
    first = next(iter(states.values()), None)
    if state := states.get(customer) if customer else first:
        return state
    (manifest, token, due_at, wake_after), activity = live.read_state_row(alias, customer)
    snapshot = first.snapshot if first else snapshot_of(manifest, alias)
    scheduling.nudge(snapshot.manifest if snapshot else None, due_at, wake_after)
    state = states[customer] = ServingState(
        alias=alias,
        snapshot=snapshot,
        revision=revision_of(token, alias),
        activities={customer: activity} if customer else {},
    )
    return state
