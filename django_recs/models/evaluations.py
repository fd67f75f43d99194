from datetime import timedelta

from django.db import models
from django.utils import timezone

from django_recs.models.base import InternalModel


class Evaluation(InternalModel):
    """One replay of the shop's last weeks."""

    # With no sign of life for this long, the console says so; and then takes it for lost.
    QUIET_AFTER = timedelta(minutes=1)
    LOST_AFTER = timedelta(minutes=15)

    class Status(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"

    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    stage = models.CharField(max_length=100, blank=True)
    updated_at = models.DateTimeField(default=timezone.now)
    # The strategy that served the shop at the time.
    strategy = models.CharField(max_length=20, blank=True)
    purchases = models.BigIntegerField(default=0)
    # Each is an engine.evaluation.scores.ListScore as a dict. Empty when the history is too short.
    scores = models.JSONField(default=list)
    error = models.TextField(blank=True)

    @property
    def is_under_way(self) -> bool:
        is_open = self.status in (self.Status.WAITING, self.Status.RUNNING)
        return is_open and abs(timezone.now() - self.updated_at) < self.LOST_AFTER

    @property
    def is_quiet(self) -> bool:
        return timezone.now() - self.updated_at > self.QUIET_AFTER
