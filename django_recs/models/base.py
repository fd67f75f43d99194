"""What the app's models share."""

from django.db import models


class InternalModel(models.Model):
    """A table that only the app reads. The admin never shows it, so it has no permissions."""

    class Meta:
        abstract = True
        default_permissions = ()
