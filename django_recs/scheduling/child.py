"""The local runner's child process: does one job, and exits."""

import os
import pickle
import sys
import time

import django
from django.conf import settings
from django.db import connections


def main(job_name: str) -> None:
    # Written by our own parent, to our standard input.
    overrides, args, parent = pickle.load(sys.stdin.buffer)
    for name, value in overrides.items():
        setattr(settings, name, value)
    django.setup()
    from django_recs import jobs
    from django_recs.scheduling import schedule

    job = getattr(jobs, job_name)
    while (wait := job(*args)) is not None:
        connections.close_all()
        # Work that is soon due outlives a script or a restart. A long wait does not.
        if wait < jobs.LONGEST_WAIT:
            time.sleep(wait)
        elif not _parent_lives_through(wait, parent):
            schedule.stop_waiting()
            return


def _parent_lives_through(seconds: float, parent: int) -> bool:
    end = time.monotonic() + seconds
    while os.getppid() == parent:
        if time.monotonic() >= end:
            return True
        time.sleep(0.5)
    return False


if __name__ == "__main__":
    main(sys.argv[1])
