"""Tests wait on conditions. The time limit only ends a test that has already failed."""

import time
from contextlib import nullcontext

LIMIT = 45


def until(condition, limit=LIMIT):
    """Returns the condition's first true value."""
    end = time.monotonic() + limit
    while not (value := condition()):
        assert time.monotonic() < end, f"Still not true after {limit} s: {condition}"
        time.sleep(0.03)
    return value


def quickest(action, within=nullcontext, tries=4):
    """Seconds that the action takes. A busy machine gets a few tries to do it within one."""
    times = []
    while len(times) < tries and min(times, default=1) >= 1:
        with within():
            started = time.monotonic()
            action()
            times.append(time.monotonic() - started)
    return min(times)
