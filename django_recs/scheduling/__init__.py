"""When rebuilds run, and where. The database holds the truth; a message is only a nudge."""

from django_recs.scheduling.runners import runner_name, start_job
from django_recs.scheduling.schedule import (
    nudge,
    request_rebuild,
    request_rebuild_in_background,
    seconds_until_due,
)

__all__ = [
    "nudge",
    "request_rebuild",
    "request_rebuild_in_background",
    "runner_name",
    "seconds_until_due",
    "start_job",
]
