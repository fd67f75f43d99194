"""Every use of a private interface of Django, Celery or DRF, with the reason that it must stay.

``tests/test_internals.py`` tries each of them, so a release that changes one fails there first.
"""

import sys
from typing import Any


def under_test() -> bool:
    """Whether Django's test runner or pytest-django has set up the test environment.

    The public signs mislead. ``mail.outbox`` also appears on a site that uses the in-memory mail
    backend, and a test may override ``ALLOWED_HOSTS``.
    """
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


def celery_apps() -> list[Any]:
    """All Celery apps of this process, without importing Celery if the project has not.

    The public ``current_app`` is per thread, so it misses an app that another thread imported.
    """
    state = sys.modules.get("celery._state")
    return list(state._get_active_apps()) if state else []
