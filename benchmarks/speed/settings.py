"""The demo shop as it would run in production, with the peer's table beside ours."""

import os

from demo_shop import settings as demo

globals().update({name: value for name, value in vars(demo).items() if name.isupper()})

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "testserver"]
INSTALLED_APPS = [*demo.INSTALLED_APPS, "benchmarks.speed"]
ROOT_URLCONF = "benchmarks.speed.urls"
DATABASES = {"default": {**demo.DATABASES["default"], "CONN_MAX_AGE": None}}
RECS = {
    "SHOP": demo.RECS["SHOP"],
    "RUNNER": "manual",
    "WORKERS": int(os.environ.get("BENCHMARK_WORKERS", "1")),
}
