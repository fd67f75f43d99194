"""Celery tasks: thin adapters over ``django_recs.jobs``."""

from collections.abc import Callable
from typing import Any

from celery import Task, shared_task

from django_recs import jobs
from django_recs.db import tenants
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


def _task(name: str, job: Callable[..., float | None]) -> Any:
    @shared_task(base=_Job, name=f"{__name__}.{name}")
    def task(*args: Any, tenant: tenants.Tenant = ()) -> None:
        with tenants.switched_to(tenant):
            if (wait := job(*args)) is not None and celery_runner.project_app():
                celery_runner.send(name, *args, countdown=wait)

    return task


# The public one: it reconciles, and builds unless the live build already holds everything.
rebuild = _task("rebuild", jobs.rebuild_now)
rebuild_when_due = _task("rebuild_when_due", jobs.rebuild_when_due)
compute_blocks = _task("compute_blocks", jobs.compute_blocks)
evaluate = _task("evaluate", jobs.evaluate)
count_results = _task("count_results", jobs.count_results)
