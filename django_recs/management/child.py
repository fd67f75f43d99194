"""The local runner's child process: does one job of ``django_recs.jobs``, and exits."""

import os
import pickle
import sys
import time
from importlib import import_module

import django
from django.conf import settings
from django.db import connections


def main(job_name: str) -> None:
    # Written by our own parent, to our standard input.
    preparations, overrides, tenant, args = pickle.load(sys.stdin.buffer)
    # The pipe to the parent breaks when that ends, so what the shop prints must go elsewhere.
    to_parent = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for prepare in preparations:
        prepare()
    for name, value in overrides.items():
        setattr(settings, name, value)
    django.setup()
    # Not at the top: the jobs import models, which need django.setup().
    jobs = import_module("django_recs.jobs")

    with import_module("django_recs.db.tenants").switched_to(tenant):
        while (wait := getattr(jobs, job_name)(*args)) is not None:
            connections.close_all()
            # Work that is soon due outlives a script or a restart. A long wait does not.
            if wait < jobs.LONGEST_WAIT:
                time.sleep(wait)
            elif not _parent_lives_through(wait, to_parent):
                jobs.stop_waiting()
                return


def _parent_lives_through(seconds: float, to_parent: int) -> bool:
    """Process ids cannot tell: in a Windows venv, a launcher stands between the two of us."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        try:
            os.write(to_parent, b".")
        except OSError:
            return False
        time.sleep(0.5)
    return True


if __name__ == "__main__":
    main(sys.argv[1])
