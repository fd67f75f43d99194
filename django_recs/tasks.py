"""The jobs that runners run, each of which is also a Celery task.

A job returns the seconds after which to call it again, or None when it is done. The builder is
imported only when it is called, so that a web process never loads SciPy.
"""

from collections.abc import Callable
from typing import Any

from celery import Task, shared_task

from django_recs.db import tenants
from django_recs.db.bulk import primary
from django_recs.models import Build, Lease, State
from django_recs.scheduling import celery_runner, schedule

Job = Callable[..., float | None]
JOBS: dict[str, Job] = {}

# Seconds between looks at another builder, which may die before it publishes.
BUSY_WAIT = 3


class _Task(Task):  # type: ignore[type-arg]
    """The project's task class, limits and annotations are made for its tasks, not a rebuild."""

    ignore_result = True
    time_limit = 12 * 3600
    soft_time_limit = time_limit - 60
    rate_limit = "0/s"  # None would take the project's default.
    # Brokers deliver a long task again if it is not acknowledged at its start.
    acks_late = False

    @classmethod
    def annotate(cls) -> None:
        """Celery applies ``task_annotations`` here."""


def _job(job: Job) -> Any:
    """Lists a job for the local runner, and returns its Celery task."""
    JOBS[job.__name__] = job

    @shared_task(base=_Task, name=f"{__name__}.{job.__name__}")
    def task(*args: Any, tenant: tenants.Tenant = ()) -> None:
        with tenants.switched_to(tenant):
            wait = job(*args)
            if wait is None or not celery_runner.project_app():
                return
            try:
                celery_runner.send(job.__name__, *args, countdown=wait)
            except Exception as error:
                schedule.record_runner_error(error)
                raise

    return task


@_job
def rebuild() -> float | None:
    """The public task. It compares every line, and builds if anything has changed."""
    if not _build(automatic=False):
        return BUSY_WAIT
    if State.load().due_at is not None:
        schedule.wake_runner()
    return None


@_job
def rebuild_when_due(woken_at: float) -> float | None:
    """Waits until a rebuild is due, builds, and stays for orders that came meanwhile."""
    schedule.record_pick_up()
    wait = schedule.seconds_until_due()
    if wait == 0:
        if not _build(automatic=True):
            return schedule.next_look(woken_at, BUSY_WAIT)
        wait = None if State.load().due_at is None else schedule.seconds_until_due()
    return schedule.next_look(woken_at, wait)


@_job
def compute_blocks(build: int) -> float | None:
    """Takes a share of a rebuild that another worker leads, and takes over if that one dies."""
    from django_recs.building.full import help_with

    help_with(build)
    if not primary(Build).filter(pk=build, status=Build.Status.RUNNING).exists():
        return None
    return BUSY_WAIT if Lease.is_held() else JOBS["rebuild"]()


@_job
def evaluate() -> None:
    from django_recs.evaluating import replaying

    replaying.run_requested()


def _build(*, automatic: bool) -> bool:
    """Returns False if another builder holds the lease."""
    from django_recs.building.lease import Busy
    from django_recs.building.rebuild import Mode, rebuild

    try:
        rebuild(Mode.AUTOMATIC if automatic else Mode.IF_CHANGED)
    except Busy:
        return False
    return True
