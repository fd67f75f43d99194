"""Asks for an evaluation in the background. Light enough for a web process."""

from django.db import router
from django.utils import timezone

from django_recs import scheduling
from django_recs.db import tenants
from django_recs.db.bulk import primary
from django_recs.models import Evaluation


def latest() -> Evaluation | None:
    return primary(Evaluation).order_by("pk").last()


def latest_finished() -> Evaluation | None:
    return primary(Evaluation).filter(status=Evaluation.Status.FINISHED).order_by("pk").last()


def request() -> bool:
    """Returns False if this project has nowhere to run it."""
    if not scheduling.get_runner().can_start():
        return False
    # An unfinished one may have lost its message or its process. If it is alive, it will stop.
    primary(Evaluation).exclude(status=Evaluation.Status.FINISHED).delete()
    waiting = primary(Evaluation).filter(pk=primary(Evaluation).create().pk)

    def record(error: Exception) -> None:
        waiting.update(status=Evaluation.Status.FAILED, error=str(error)[-2000:])

    tenants.on_commit(
        lambda: scheduling.start_job("evaluate", on_error=record), router.db_for_write(Evaluation)
    )
    return True


def claim() -> Evaluation | None:
    """The waiting evaluation, for one caller only: a task may be delivered twice."""
    waiting = primary(Evaluation).filter(status=Evaluation.Status.WAITING)
    if (evaluation := waiting.order_by("pk").last()) is None:
        return None
    running = {"status": Evaluation.Status.RUNNING, "updated_at": timezone.now()}
    return evaluation if waiting.filter(pk=evaluation.pk).update(**running) else None
