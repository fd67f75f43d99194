"""Every use of a private interface of Django, Celery or DRF, with the reason that it must stay.

``tests/test_internals.py`` tries each of them, so a release that changes one fails there first.
"""

import sys
from typing import Any

from django.db.models import ForeignObjectRel, QuerySet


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


def may_repeat_rows(rows: QuerySet[Any]) -> bool:
    """Whether a queryset joins a to-many relation, or groups its rows.

    Nothing public tells, and guarding every queryset against repeats would slow each rebuild.
    """
    query = rows.query
    joins = (getattr(join, "join_field", None) for join in query.alias_map.values())
    to_many = any(isinstance(join, ForeignObjectRel) and not join.one_to_one for join in joins)
    return bool(to_many or query.distinct or query.group_by)
