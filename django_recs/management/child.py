"""The local runner's child process: does one job of ``django_recs.tasks``, and exits.

It is not a management command, as it must take over its parent's settings before Django starts.
"""

import os
import pickle
import sys
import time

import django
from django.conf import settings
from django.db import connections


def main(job: str) -> None:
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
    from django_recs.db import tenants
    from django_recs.scheduling import schedule
    from django_recs.tasks import JOBS

    with tenants.switched_to(tenant):
        while (wait := JOBS[job](*args)) is not None:
            # Work that is soon due outlives a script or a restart. A long wait does not.
            if wait >= schedule.LONGEST_WAIT and _is_broken(to_parent):
                schedule.stop_waiting()
                return
            connections.close_all()
            time.sleep(wait)


def _is_broken(pipe: int) -> bool:
    """Tells whether the parent has ended. Its id cannot: a Windows venv puts a launcher between."""
    try:
        os.write(pipe, b".")
    except OSError:
        return True
    return False


if __name__ == "__main__":
    main(sys.argv[1])
