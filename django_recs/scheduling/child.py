"""The local runner's child process: does one job, and exits."""

import pickle
import sys
import time

import django
from django.conf import settings
from django.db import connections


def main(job_name: str) -> None:
    # Written by our own parent, to our standard input.
    for name, value in pickle.load(sys.stdin.buffer).items():
        setattr(settings, name, value)
    django.setup()
    from django_recs import jobs

    job = getattr(jobs, job_name)
    while (wait := job()) is not None:
        connections.close_all()
        time.sleep(wait)


if __name__ == "__main__":
    main(sys.argv[1])
