"""python -m benchmarks.speed.server FOLDER: REST under gunicorn and wrk, while rebuilds run."""

import re
import shutil
import socket
import subprocess
import sys
import threading
from urllib.request import urlopen

from django.conf import settings
from django.test import Client

from benchmarks.speed.harness import (
    analyse,
    real_shop,
    rebuild,
    report,
    sample_customers,
)

SECONDS = 10
PATHS = {"an empty DRF view": "/empty/", "customers-like-you": "/recs/customers-like-you/"}


def main() -> None:
    if not shutil.which("wrk"):
        raise SystemExit("wrk is not on PATH.")
    with real_shop(__doc__), socket.create_server(("127.0.0.1", 0)) as listener:
        rebuild()
        analyse()
        client = Client()
        client.force_login(sample_customers(1)[0])
        cookie = client.cookies[settings.SESSION_COOKIE_NAME].OutputString([])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", "gunicorn", "--workers=2", "--log-level=warning"]
        command += [f"--bind=fd://{listener.fileno()}", "django.core.wsgi:get_wsgi_application()"]
        with subprocess.Popen(
            command, pass_fds=[listener.fileno()], stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                for path in [*PATHS.values()] * 4:
                    urlopen(address + path, timeout=60).close()
                _measure(address, cookie, "")
                _measure_while_rebuilding(address, cookie)
            finally:
                server.terminate()
            # A list that fails is logged and answered with 200, which wrk cannot see.
            report("errors in the server's log", str(server.communicate()[1].count("Traceback")))


def _measure_while_rebuilding(address: str, cookie: str) -> None:
    done = threading.Event()
    builds = []

    def keep_rebuilding() -> None:
        command = [sys.executable, "-m", "django", "recs_rebuild", "--full", "--verbosity=0"]
        while not done.is_set():
            builds.append(subprocess.run(command, check=False).returncode)

    builder = threading.Thread(target=keep_rebuilding)
    builder.start()
    try:
        _measure(address, cookie, ", during full rebuilds")
    finally:
        done.set()
        builder.join()
    report("rebuilds meanwhile", f"{len(builds)}, {sum(map(bool, builds))} failed")


def _measure(address: str, cookie: str, circumstances: str) -> None:
    for name, path in PATHS.items():
        command = ["wrk", "-t1", "-c8", f"-d{SECONDS}s", "-H", f"Cookie: {cookie}", address + path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        (rate,) = re.findall(r"Requests/sec:\s+([\d.]+)", output)
        errors = re.findall(r"(?:Non-2xx|Socket errors).*", output)
        report(name + circumstances, f"{float(rate):.0f} requests/s, {errors or 'no errors'}")


if __name__ == "__main__":
    main()
