"""Counts requests for a rebuild, and wakes one runner for each burst of them."""

import time
from typing import Any

from django.db import router
from django.db.models import Case, F, Value, When
from django.db.models.functions import Coalesce, Greatest, Least

from django_recs.conf import conf
from django_recs.db import tenants
from django_recs.db.bulk import primary
from django_recs.db.guard import lock_timeout
from django_recs.models import Build, State
from django_recs.scheduling import runners
from django_recs.storage.manifest import Manifest, age

# A runner that has not finished this long after it was due may have been lost: wake another.
WAKE_AGAIN_AFTER = 60
# A runner waits in steps of at most this. One long countdown would outlast a broker's patience
# with an unacknowledged message: Redis then delivers it again, and RabbitMQ drops the worker.
LONGEST_WAIT = 30
# After a failure, of the runner or of the build.
RETRY_AFTER = 15
# Each process tries a nudge at most this often.
NUDGE_INTERVAL = 5
# The bounds of the delay, when it follows what a rebuild costs.
MIN_DELAY, MAX_DELAY = 10, 3600

_next_nudge: dict[tenants.Tenant, float] = {}


def request_rebuild(*, at_once: bool = False, full: bool = False) -> None:
    """Returns without waiting for a broker or a build. Never rebuilds in the caller's process."""
    now = time.time()
    delay = F("delay") if conf.rebuild_delay is None else Value(float(conf.rebuild_delay))
    changes: dict[str, Any] = {"due_at": Least(Coalesce("due_at", delay + now), delay + now)}
    if at_once:
        changes = {"due_at": now, "wake_after": 0}
    if full:
        changes["full_requested"] = True
    State.change(requested=F("requested") + 1, **changes)
    wake_runner()


def wake_runner() -> None:
    if not runners.get_runner().can_start():
        return
    now = time.time()
    ahead = (now, _horizon())
    starts_at = Case(When(due_at__range=ahead, then="due_at"), default=now)
    asleep = State.row().exclude(wake_after__range=ahead)
    if asleep.update(wake_after=starts_at + WAKE_AGAIN_AFTER, woken_at=now, picked_up_at=0):
        tenants.on_commit(lambda: _start_runner(now), using=router.db_for_write(State))


def nudge(manifest: Manifest | None, due_at: float | None, wake_after: float) -> None:
    """Wakes a runner if a list finds a rebuild overdue, as after a lost message. No query."""
    now = time.time()
    if now < wake_after <= _horizon() or _due_at(manifest, due_at) > now:
        return
    if time.monotonic() < _next_nudge.get(tenants.current(), 0):
        return
    _next_nudge[tenants.current()] = time.monotonic() + NUDGE_INTERVAL
    if runners.get_runner().can_start() and runners.other_threads_see_our_data():
        runners.in_background(_wake_unless_locked)


def seconds_until_due() -> float | None:
    """Zero if a rebuild is due now; None if no order waits and the live build is fresh."""
    state = State.load()
    wait = _due_at(Manifest.loads(state.manifest), state.due_at) - time.time()
    return None if wait > 0 and state.due_at is None else max(0.0, wait)


def record_start(*, takes_full_request: bool) -> None:
    """A rebuild stays due until it is published, so that another follows if this one is killed."""
    now = time.time()
    taken = {"full_requested": False} if takes_full_request else {}
    State.change(due_at=Coalesce("due_at", now), wake_after=now + WAKE_AGAIN_AFTER, **taken)


def record_success(requested: int, cost: float) -> None:
    """Part of publishing a build that holds the first ``requested`` requests."""
    delay = min(max(20 * cost, MIN_DELAY), MAX_DELAY)  # At most a twentieth of a core.
    wait = delay if conf.rebuild_delay is None else conf.rebuild_delay
    now = time.time()
    State.change(delay=delay, due_at=now + wait, wake_after=0, runner_error="")
    State.row().filter(full_requested=True).update(due_at=now)  # Asked for during this build.
    State.row().filter(requested=requested).update(due_at=None)


def record_failure() -> None:
    retry_at = time.time() + max(RETRY_AFTER, State.load().delay)
    State.change(due_at=retry_at, wake_after=retry_at)


def record_pick_up() -> None:
    State.change(picked_up_at=time.time(), runner_error="")


def record_runner_error(error: Exception) -> None:
    """Tells the console, unless the error is that of a build, which the build's own row holds."""
    latest = primary(Build).order_by("pk").last()
    has_built = State.load().picked_up_at and latest and latest.status != Build.Status.LIVE
    text = "" if has_built else str(error)[-2000:]
    State.change(runner_error=text, wake_after=time.time() + RETRY_AFTER)


def next_look(woken_at: float, wait: float | None) -> float | None:
    """The seconds after which the runner that was woken at this time looks again, if it should.

    ``wait`` is the time until a rebuild can start, or None if none is wanted.
    """
    if wait is None:
        # The next order must wake a runner. One that has just come still counts on this one.
        is_idle = State.row().filter(due_at=None).update(wake_after=0)
        return None if is_idle else 0
    # Only the newest runner waits, and meanwhile no other is woken.
    wake_after = Greatest("wake_after", time.time() + WAKE_AGAIN_AFTER)
    is_newest = State.row().filter(woken_at__lte=woken_at).update(wake_after=wake_after)
    return min(wait, LONGEST_WAIT) if is_newest else None


def stop_waiting() -> None:
    """For a runner that gives up: the next order or page wakes another."""
    State.change(wake_after=0)


def _due_at(manifest: Manifest | None, requested_for: float | None) -> float:
    if requested_for is not None:
        return requested_for if requested_for <= _horizon() else 0
    wanted = (conf.strategy, conf.neighbours)
    if manifest is None or (manifest.strategy, manifest.neighbours) != wanted:
        return 0
    # From the full build, as only that is sure to find every change.
    return (
        manifest.base_built_at + conf.max_age if age(manifest.base_built_at) < conf.max_age else 0
    )


def _horizon() -> float:
    """No deadline lies beyond this, unless a wrong clock set it. Then it counts as passed."""
    return time.time() + max(conf.rebuild_delay or 0, MAX_DELAY) + 2 * WAKE_AGAIN_AFTER


def _wake_unless_locked() -> None:
    """Waiting threads would pile up, each with a connection. A later page nudges again."""
    with lock_timeout(router.db_for_write(State)):
        wake_runner()


def _start_runner(woken_at: float) -> None:
    runners.start_job(
        "rebuild_when_due", woken_at, on_start=_forget_error, on_error=record_runner_error
    )


def _forget_error() -> None:
    """Once the broker is back, the console must not blame it for a missing worker."""
    if State.load().runner_error:
        State.change(runner_error="")
