"""When rebuilds run, and where. The database holds the truth; a message is only a nudge."""

from django_recs.scheduling.runners import runner_name, start_job
from django_recs.scheduling.schedule import nudge, request_rebuild, seconds_until_due

__all__ = ["nudge", "request_rebuild", "runner_name", "seconds_until_due", "start_job"]
