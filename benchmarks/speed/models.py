from django.db import models


class StoredList(models.Model):
    """The peer pipeline's table: one JSON row for each list."""

    kind = models.CharField(max_length=20)
    subject = models.BigIntegerField()
    items = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["kind", "subject"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"
