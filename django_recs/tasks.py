"""Celery tasks: thin adapters over ``django_recs.jobs``."""

from typing import Any

from celery import Task, shared_task

from django_recs import jobs
from django_recs.scheduling import celery_runner


class _Job(Task):  # type: ignore[type-arg]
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


_task = shared_task(base=_Job)


@_task
def rebuild() -> None:
    """Reconciles, and builds unless the live build already holds everything."""
    _again("rebuild", jobs.rebuild_now())


@_task
def rebuild_when_due(woken_at: float) -> None:
    _again("rebuild_when_due", jobs.rebuild_when_due(woken_at), woken_at)


@_task
def compute_blocks(build: int) -> None:
    _again("compute_blocks", jobs.compute_blocks(build), build)


@_task
def evaluate() -> None:
    """Runs the evaluation that the admin asked for."""
    jobs.evaluate()


@_task
def count_results() -> None:
    """Credits orders to the lists now. Rebuilds do it too."""
    jobs.count_results()


def _again(task: str, wait: float | None, *args: Any) -> None:
    if wait is not None and celery_runner.project_app():
        celery_runner.send(task, *args, countdown=wait)
