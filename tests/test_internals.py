"""The private interfaces that the app relies on still behave as it expects."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from celery import Celery

from django_recs import internals


def test_a_test_run_is_told_from_a_site_that_imports_the_test_tools():
    site = (
        "import django.test.utils; from django_recs import internals;"
        "assert not internals.under_test()"
    )
    assert internals.under_test()
    assert subprocess.run([sys.executable, "-c", site]).returncode == 0


def test_a_celery_app_that_another_thread_made_is_found():
    with ThreadPoolExecutor() as pool:
        app = pool.submit(Celery, "elsewhere").result()
    assert app in internals.celery_apps()
