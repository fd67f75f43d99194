"""Sends jobs to the project's Celery workers."""

import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings

# Seconds for each step of talking to the broker. Celery's own defaults wait for minutes.
TIMEOUT = 2.0

_noticed_app: Any = None


def notice_project_app() -> None:
    """Celery's current app is per thread, so remember the one that start-up made."""
    global _noticed_app
    if "celery.app" in sys.modules:
        _noticed_app = _current_app()
        import_module("django_recs.tasks")  # For workers that do not autodiscover.


def project_app() -> Any:
    """The Celery app that has a broker, if there is one. Imports Celery only if it is used."""
    global _noticed_app
    for app in (_current_app() if "celery.app" in sys.modules else None, _noticed_app):
        if app is not None and app.main != "default" and app.conf.broker_write_url:
            _noticed_app = app
            return app
    url = getattr(settings, "CELERY_BROKER_URL", None) or os.environ.get("CELERY_BROKER_URL")
    return _app_from_settings(str(url)) if url else None


def send(job: str, *args: Any, countdown: float | None = None) -> None:
    """By name and on its own connection: eager mode and custom task classes have no say."""
    app = project_app()
    timeouts = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT, "max_retries": 0}
    with app.connection_for_write(connect_timeout=TIMEOUT, transport_options=timeouts) as broker:
        app.send_task(
            f"django_recs.tasks.{job}",
            args=args,
            countdown=countdown,
            connection=broker,
            retry=False,
            ignore_result=True,
            add_to_parent=False,
        )


def _current_app() -> Any:
    import celery

    return celery.current_app._get_current_object()  # type: ignore[attr-defined]


@cache
def _app_from_settings(url: str) -> Any:
    """For a project whose web process never imports its Celery app."""
    from celery import Celery

    app = Celery("django_recs", set_as_current=False, fixups=[])
    app.config_from_object("django.conf:settings", namespace="CELERY")
    return app
