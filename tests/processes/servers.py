"""Processes and sockets on loopback."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import pytest
import redis

from tests.processes.waiting import until


def absent(reason):
    """CI must not pass for want of a server."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def bound_socket():
    """Until it listens it refuses connections; after that it accepts them and says nothing."""
    bound = socket.socket()
    bound.bind(("127.0.0.1", 0))
    return bound


def kill_group(process):
    """Each process is started as the leader of a group, which holds all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def is_running(pid):
    """A zombie does not count: in a container there may be nobody to collect an orphan."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


class Redis:
    def __init__(self):
        if not shutil.which("redis-server"):
            absent("redis-server is not installed.")
        with bound_socket() as free:
            self.port = free.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, socket_timeout=10)
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        until(self._listens)

    def stop(self):
        self.client.close()
        kill_group(self.process)

    def queued(self):
        return self.client.lrange("celery", 0, -1)

    def _listens(self):
        assert self.process.poll() is None, "redis-server has ended."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
