from typing import Any

from django.db import models

from django_recs.models.base import InternalModel


class Import(InternalModel):
    """A file of past orders. Its purchases carry its ``source``."""

    SOURCE_PREFIX = "import:"

    class Status(models.TextChoices):
        RUNNING = "running"
        FINISHED = "finished"
        # Failed, replaced or taken back: its purchases are being deleted.
        DISCARDED = "discarded"

    source = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=255)
    # SHA-256 of the file.
    digest = models.CharField(max_length=64)
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    rows = models.BigIntegerField(default=0)
    started_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"import {self.pk} ({self.name})"

    @classmethod
    def unfinished_sources(cls) -> models.QuerySet[Any, Any]:
        """Purchases from these sources do not count."""
        return cls.objects.exclude(status=cls.Status.FINISHED).values_list("source", flat=True)
