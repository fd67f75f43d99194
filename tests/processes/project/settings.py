"""The test settings, changed by the JSON in SITE_SETTINGS. SITE_FOLDER holds logs and switches."""

import json
import os
from pathlib import Path

from tests.settings import *  # noqa: F403

FOLDER = Path(os.environ["SITE_FOLDER"])

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "tests.store",
    "tests.processes.project.probes.Probes",
    "django_recs",
]
MIDDLEWARE = ["tests.processes.project.views.sign_in_by_query"]
ROOT_URLCONF = "tests.processes.project.views"
WSGI_APPLICATION = None
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "\n@@ {levelname} {name} {message}", "style": "{"}},
    "handlers": {
        "file": {"class": "logging.FileHandler", "filename": FOLDER / "log", "formatter": "plain"}
    },
    "loggers": {
        "django_recs": {"handlers": ["file"], "level": "INFO"},
        "django.request": {"handlers": ["file"], "level": "ERROR"},
    },
}
globals().update(json.loads(os.environ["SITE_SETTINGS"]))

if os.environ.get("SITE_CELERY"):
    import tests.processes.project.celery  # noqa: F401
