"""Sends jobs to the project's Celery workers."""

import math
import os
from functools import cache
from typing import Any

from django.conf import settings

from django_recs.db import tenants
from django_recs.internals import celery_apps

# Seconds for each step of talking to the broker. Celery's own defaults wait for minutes.
TIMEOUT = 2.0

_OWN_APP = "django_recs"

# Celery's current app is per thread, so the one that start-up made current is remembered.
_startup_app: Any = None


def remember_current_app() -> None:
    global _startup_app
    _startup_app = next(filter(_is_current, celery_apps()), None)


def project_app() -> Any:
    """The Celery app that has a broker, if there is one. Imports Celery only if it is used."""
    apps = [app for app in celery_apps() if app.main not in ("default", _OWN_APP)]
    if usable := [app for app in apps if _has_broker(app)]:
        return max(usable, key=lambda app: (_is_current(app), app is _startup_app))
    url = getattr(settings, "CELERY_BROKER_URL", None) or os.environ.get("CELERY_BROKER_URL")
    app = _app_from_settings(str(url)) if url else None
    return app if app and _has_broker(app) else None


def send(job: str, *args: Any, countdown: float = 0) -> None:
    """Sends a task by name, on its own connection, so eager mode and task classes have no say."""
    app, tenant = project_app(), tenants.current()
    timeouts = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT, "max_retries": 0}
    with app.connection_for_write(connect_timeout=TIMEOUT, transport_options=timeouts) as broker:
        # Each retry goes to the next of the project's broker URLs.
        retries = max(len(broker.alt) - 1, 0)
        broker.ensure_connection(max_retries=retries, interval_start=0, interval_step=0)
        app.send_task(
            f"django_recs.tasks.{job}",
            args=args,
            kwargs={"tenant": tenant} if tenant else {},
            # RabbitMQ's quorum queues delay by whole seconds, and refuse less than one.
            countdown=math.ceil(countdown),
            connection=broker,
            retry=False,
            ignore_result=True,
            add_to_parent=False,
        )


def _is_current(app: Any) -> bool:
    from celery import current_app

    return bool(current_app == app)


def _has_broker(app: Any) -> bool:
    """No worker can read a broker in memory, which is the usual companion of eager mode."""
    url = app.conf.broker_write_url
    return bool(url) and not str(url).startswith("memory:")


@cache
def _app_from_settings(url: str) -> Any:
    """For a project whose web process never imports its Celery app."""
    from celery import Celery

    app = Celery(_OWN_APP, set_as_current=False, fixups=[])
    app.config_from_object("django.conf:settings", namespace="CELERY")
    return app
