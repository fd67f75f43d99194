import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

HOST = "127.0.0.1"
STOP_SECONDS = 10
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Command(BaseCommand):
    help = "Serves the demo shop with its own Redis and Celery worker, and stops all three on exit."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="The shop's port.")

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        redis_server = shutil.which("redis-server")
        if redis_server is None:
            raise CommandError("redis-server is not on PATH. Install Redis, or run `make demo`.")
        redis_port = _free_port()
        # Celery prefers its own variables to settings, and they may name another project's broker.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("CELERY_")}
        environment["DEMO_BROKER_URL"] = f"redis://{HOST}:{redis_port}/0"
        commands = {
            "Redis": [
                *(redis_server, "--bind", HOST, "--port", str(redis_port)),
                *("--save", "", "--loglevel", "warning"),
            ],
            "The Celery worker": [
                *(sys.executable, "-m", "celery", "--quiet", "--app", "demo_shop", "worker"),
                *("--concurrency", "1", "--loglevel", "INFO"),
            ],
            "The web server": [
                *(sys.executable, "-m", "django", "runserver", "--noreload", f"{HOST}:{port}")
            ],
        }
        for stop_signal in STOP_SIGNALS:
            signal.signal(stop_signal, _exit)
        with ExitStack() as stack:
            processes = {
                name: stack.enter_context(_running(command, environment))
                for name, command in commands.items()
            }
            while not (ended := [name for name, p in processes.items() if p.poll() is not None]):
                time.sleep(0.5)
        raise CommandError(f"{ended[0]} stopped; its message is above.")


def _exit(*args: object) -> None:
    # A second signal must not cut the clean-up short.
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)
    sys.exit()


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def _running(command: list[str], environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    # In a process group of its own, so that Ctrl-C does not stop Redis before the worker.
    process = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
