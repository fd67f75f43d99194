"""When rebuilds run, and where.

The database records that a rebuild is due, so a lost Celery message only delays it.
"""

from django_recs.scheduling.runners import get_runner, start_job
from django_recs.scheduling.schedule import nudge, request_rebuild, seconds_until_due

__all__ = ["get_runner", "nudge", "request_rebuild", "seconds_until_due", "start_job"]
