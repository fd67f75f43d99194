"""Tests wait on conditions. The time limit only ends a test that has already failed."""

import os
import time
from contextlib import nullcontext

LIMIT = 45
# Seconds in which a request that meets a lock must answer. On MySQL a write waits a whole one.
PROMPT = 3 if os.environ.get("TEST_DATABASE") == "mysql" else 1


def until(condition, limit=LIMIT):
    """Returns the condition's first true value."""
    end = time.monotonic() + limit
    while not (value := condition()):
        assert time.monotonic() < end, f"Still not true after {limit} s: {condition}"
        time.sleep(0.03)
    return value


def quickest(action, within=nullcontext, tries=4):
    """Seconds that the action takes. A busy machine gets a few tries to do it promptly."""
    times = []
    while len(times) < tries and min(times, default=PROMPT) >= PROMPT:
        with within():
            started = time.monotonic()
            action()
            times.append(time.monotonic() - started)
    return min(times)
