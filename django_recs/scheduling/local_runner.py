"""Runs a job in a child process, for a project with no broker."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db import connections


def spawn(job: str, *args: Any, on_error: Callable[[Exception], None]) -> None:
    module = settings.SETTINGS_MODULE or os.environ.get("DJANGO_SETTINGS_MODULE")
    if not module:
        raise RuntimeError('The "local" runner needs a settings module; use "celery" or "manual".')
    # The caller's databases, which may not be what the settings module says any more.
    overrides = {
        "DATABASES": {alias: connections.settings[alias] for alias in connections},
        "RECS": settings.RECS,
    }
    message = pickle.dumps((overrides, args, os.getpid()))
    errors = tempfile.TemporaryFile()  # noqa: SIM115 - _reap closes it
    child = subprocess.Popen(
        # By path: -m would import this package, and so the models, before django.setup().
        [_interpreter(), "-P", str(Path(__file__).with_name("child.py")), job],
        env={
            **os.environ,
            "DJANGO_SETTINGS_MODULE": module,
            "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path),
        },
        stdin=subprocess.PIPE,
        # Inherited pipes would keep whoever reads the caller's output waiting for the child.
        stdout=subprocess.DEVNULL,
        stderr=errors,
    )
    assert child.stdin is not None
    with child.stdin:
        child.stdin.write(message)
    threading.Thread(target=_reap, args=[child, errors, on_error], daemon=True).start()


def _reap(
    child: "subprocess.Popen[bytes]", errors: IO[bytes], on_error: Callable[[Exception], None]
) -> None:
    with errors:
        if child.wait():
            errors.seek(0)
            output = errors.read().decode(errors="replace")
            on_error(RuntimeError(f"The child process ended with {child.returncode}.\n{output}"))


def _interpreter() -> str:
    """Under uWSGI and mod_wsgi, ``sys.executable`` is the server."""
    if Path(sys.executable).name.lower().startswith("python"):
        return sys.executable
    return str(Path(sys.prefix, "bin", "python3"))
