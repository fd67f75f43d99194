"""What runners run. A job returns the seconds after which to call it again, or None when done.

The builder is imported only when it is called, so that a web process never loads SciPy.
"""

from django_recs.db.bulk import primary
from django_recs.models import Build, Lease, State
from django_recs.results import attribution
from django_recs.scheduling import schedule

# A waiting job looks again this often: the admin's button or a command may have done its work.
LONGEST_WAIT = 30
BUSY_WAIT = 3


def rebuild_when_due(woken_at: float) -> float | None:
    """Stays for orders that come during its build. Of several runners, only the newest waits."""
    schedule.record_pick_up()
    wait = schedule.seconds_until_due()
    if wait == 0:
        wait = _rebuild(automatic=True)
        if wait is None and State.load().due_at is not None:
            wait = schedule.seconds_until_due()
    if wait is None:
        return None if schedule.go_idle() else 0
    return min(wait, LONGEST_WAIT) if schedule.keep_waiting(woken_at) else None


def stop_waiting() -> None:
    """For a runner that gives up: the next order or page wakes another."""
    State.change(wake_after=0)


def compute_blocks(build: int) -> float | None:
    """Takes a share of a rebuild that another worker leads, and takes over if that one dies."""
    from django_recs.building.blocks import help_with

    help_with(build)
    if not primary(Build).filter(pk=build, status=Build.Status.RUNNING).exists():
        return None
    return BUSY_WAIT if Lease.is_held() else rebuild_now()


def rebuild_now() -> float | None:
    wait = _rebuild(automatic=False)
    if wait is None and State.load().due_at is not None:
        schedule.wake_runner()
    return wait


def _rebuild(*, automatic: bool) -> float | None:
    from django_recs.building.lease import Busy
    from django_recs.building.plan import Mode
    from django_recs.building.rebuild import rebuild

    try:
        rebuild(Mode.AUTOMATIC if automatic else Mode.IF_CHANGED)
    except Busy:
        return BUSY_WAIT  # The other builder may die before it publishes.
    return None


def count_results() -> None:
    attribution.run()


def evaluate() -> None:
    from django_recs.evaluating import replaying

    replaying.run_requested()
