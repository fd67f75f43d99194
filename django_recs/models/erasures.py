"""What must be remembered of an erasure, so that the erased history never comes back."""

from django.db import models

from django_recs.models.base import InternalModel
from django_recs.models.fields import KeyField
from django_recs.shop import keys


class Erasure(InternalModel):
    """A keyed hash of an erased person's key or address. Nothing older is stored for them again."""

    digest = models.CharField(max_length=32, db_index=True)
    timestamp = models.BigIntegerField(db_index=True)
    # The live build still holds them, so lists must leave them out until the next.
    is_pending = models.BooleanField(db_default=False, db_index=True)


class ForgottenOrder(InternalModel):
    """An order that must never be linked to its buyer again."""

    # Begins every pseudonym. By itself, it stands for an erased buyer whose other orders are
    # not known.
    UNKNOWN = "forgotten"

    source = models.CharField(max_length=64, blank=True)
    order = KeyField(max_length=keys.MAX_LENGTH)
    # The guest that the order counts for: a random pseudonym, the same for one person's orders.
    guest = models.CharField(max_length=32, default=UNKNOWN)

    class Meta(InternalModel.Meta):
        constraints = [models.UniqueConstraint(fields=["source", "order"], name="recs_forgotten")]
