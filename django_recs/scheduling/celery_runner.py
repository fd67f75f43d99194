"""Sends jobs to the project's Celery workers."""

import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings

# Seconds for each step of talking to the broker. Celery's own defaults wait for minutes.
TIMEOUT = 2.0

_OWN_APP = "django_recs"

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
    if "celery.app" in sys.modules:
        # The last: an app that a view's module made is current only on the thread that imported it.
        others = list(import_module("celery._state")._get_active_apps())
        for app in (_current_app(), _noticed_app, *others):
            if app is not None and app.main not in ("default", _OWN_APP) and _is_real(app):
                _noticed_app = app
                return app
    url = getattr(settings, "CELERY_BROKER_URL", None) or os.environ.get("CELERY_BROKER_URL")
    return app if url and _is_real(app := _app_from_settings(str(url))) else None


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


def _is_real(app: Any) -> bool:
    """No worker can read a broker in memory, which is the usual companion of eager mode."""
    url = app.conf.broker_write_url
    return bool(url) and not str(url).startswith("memory:")


def _current_app() -> Any:
    import celery

    return celery.current_app._get_current_object()  # type: ignore[attr-defined]


@cache
def _app_from_settings(url: str) -> Any:
    """For a project whose web process never imports its Celery app."""
    from celery import Celery

    app = Celery(_OWN_APP, set_as_current=False, fixups=[])
    app.config_from_object("django.conf:settings", namespace="CELERY")
    return app
