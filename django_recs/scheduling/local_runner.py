"""Runs a job in a child process, for a project with no broker."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connections

from django_recs.db import tenants

_CHILD = Path(__file__).parents[1] / "management" / "child.py"


def spawn(job: str, *args: Any) -> Callable[[], None]:
    """Returns a function that waits for the child, and raises if that failed."""
    module = settings.SETTINGS_MODULE or os.environ.get("DJANGO_SETTINGS_MODULE")
    if not module:
        raise RuntimeError('The "local" runner needs a settings module; use "celery" or "manual".')
    # Settings written with django-configurations load only after its import hook is installed.
    hook = sys.modules.get("configurations.importer")
    preparations = [hook.install] if hook and hook.installed else []
    # The caller's databases, which may not be what the settings module says any more.
    overrides = {
        "DATABASES": {alias: connections.settings[alias] for alias in connections},
        "RECS": settings.RECS,
    }
    message = pickle.dumps((preparations, overrides, tenants.current(), args))
    errors = tempfile.TemporaryFile()  # noqa: SIM115 - wait() closes it
    child = subprocess.Popen(
        [_interpreter(), "-P", str(_CHILD), job],
        env={
            **os.environ,
            "DJANGO_SETTINGS_MODULE": module,
            "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path),
        },
        stdin=subprocess.PIPE,
        # Inherited pipes would keep whoever reads the caller's output waiting for the child.
        stdout=subprocess.PIPE,
        stderr=errors,
    )
    assert child.stdin is not None
    with child.stdin:
        child.stdin.write(message)

    def wait() -> None:
        assert child.stdout is not None
        with errors, child.stdout:
            child.stdout.read()
            if code := child.wait():
                errors.seek(0)
                output = errors.read().decode(errors="replace")
                raise RuntimeError(f"The child process ended with {code}.\n{output}")

    return wait


def _interpreter() -> str:
    """Under uWSGI and mod_wsgi, ``sys.executable`` is the server."""
    if Path(sys.executable).name.lower().startswith("python"):
        return sys.executable
    for place in ("bin/python3", "Scripts/python.exe", "python.exe"):
        if (path := Path(sys.prefix, place)).exists():
            return str(path)
    raise RuntimeError(f'There is no Python in {sys.prefix}; use the "celery" or "manual" runner.')
