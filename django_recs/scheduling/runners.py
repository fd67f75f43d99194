"""Starts a job of ``django_recs.jobs`` somewhere else, without making the caller wait."""

import logging
import sys
import threading
from collections.abc import Callable
from typing import Any

from django.db import connections, router

from django_recs.conf import conf
from django_recs.db.columns import is_in_memory
from django_recs.models import State
from django_recs.scheduling import celery_runner

logger = logging.getLogger("django_recs")

THREAD_NAME = "django_recs"


def runner_name() -> str:
    return conf.runner or ("celery" if celery_runner.project_app() else "local")


def can_run() -> bool:
    name = runner_name()
    return name == "celery" or (name == "local" and not under_test() and not in_memory())


def start_job(
    job: str, *args: Any, on_error: Callable[[Exception], None] = lambda error: None
) -> bool:
    """``args`` must fit in JSON. Returns False if this project has nowhere to run jobs."""
    if not can_run():
        return False
    use_celery = runner_name() == "celery"

    def report(error: Exception) -> None:
        logger.error("The job %s could not be run.", job, exc_info=error)
        on_error(error)

    def start() -> None:
        from django_recs.scheduling import local_runner

        try:
            if use_celery:
                celery_runner.send(job, *args)
            else:
                local_runner.spawn(job, *args, on_error=lambda error: _run(lambda: report(error)))
        except Exception as error:
            report(error)

    in_background(start)
    return True


def in_background(work: Callable[[], None]) -> None:
    """Not a daemon: a script that places an order and exits must still send its message."""
    if threading.current_thread().name == THREAD_NAME:
        work()  # Nobody waits for this thread, and a process that is ending cannot start another.
        return
    try:
        threading.Thread(target=_run, args=[work], name=THREAD_NAME, daemon=False).start()
    except RuntimeError:
        logger.exception("No thread could be started for background work.")


def under_test() -> bool:
    # Django's runner and pytest-django both call setup_test_environment, which leaves this mark.
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


def in_memory() -> bool:
    return is_in_memory(router.db_for_write(State))


def other_threads_see_our_data() -> bool:
    """Not on an in-memory database, nor inside a test case's transaction."""
    connection = connections[router.db_for_write(State)]
    return not in_memory() and not (under_test() and connection.in_atomic_block)


def _run(work: Callable[[], None]) -> None:
    try:
        work()
    except Exception:
        logger.exception("Background work failed.")
    finally:
        connections.close_all()
