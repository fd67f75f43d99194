"""What customers did. Keys are text, so that these tables fit any shop's models."""

from datetime import datetime
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _

from django_recs.models.base import InternalModel
from django_recs.models.fields import KeyField
from django_recs.shop import clock, keys


class PurchaseRow(NamedTuple):
    """A ``Purchase`` as a plain tuple, which is inserted and compared much faster."""

    source: str
    order: str
    line: str
    customer: str
    guest: str
    product: str
    timestamp: int
    quantity: float


class Purchase(models.Model):
    """One order line. A return has a negative quantity."""

    # The source of the shop's own lines. Reconciling leaves every other source alone.
    SHOP = ""
    RECORDED = "recorded"

    source = models.CharField(_("source"), max_length=64, blank=True)
    order = KeyField(_("order"), max_length=keys.MAX_LENGTH)
    line = KeyField(_("line"), max_length=keys.MAX_LENGTH)
    # With neither a customer nor a guest's hash, the order is its own customer.
    customer = KeyField(_("customer"), max_length=keys.MAX_LENGTH, blank=True)
    guest = models.CharField(_("guest"), max_length=32, blank=True)
    product = KeyField(_("product"), max_length=keys.MAX_LENGTH)
    timestamp = models.BigIntegerField(_("timestamp"))
    quantity = models.FloatField(_("quantity"), default=1)

    class Meta:
        verbose_name = _("purchase")
        verbose_name_plural = _("purchases")
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["source", "order", "line"], name="recs_purchase_line")
        ]
        indexes = [
            models.Index(fields=["customer", "guest"], name="recs_purchase_buyer"),
            # For routine rebuilds, which read the latest purchases and those of a few products.
            models.Index(fields=["timestamp"], name="recs_purchase_time"),
            models.Index(fields=["product"], name="recs_purchase_product"),
        ]

    def __str__(self) -> str:
        return f"{self.order}/{self.line}"

    @property
    def date(self) -> datetime:
        return clock.to_datetime(self.timestamp)


class Removal(InternalModel):
    """A purchase that was deleted, until the next build has taken that in.

    A row with no product names a customer who was erased.
    """

    COLUMNS = ("source", "order", "customer", "product")

    source = models.CharField(max_length=64, blank=True)
    order = KeyField(max_length=keys.MAX_LENGTH)
    customer = KeyField(max_length=keys.MAX_LENGTH, blank=True)
    guest = models.CharField(max_length=32, blank=True, db_default="")
    product = KeyField(max_length=keys.MAX_LENGTH)
    timestamp = models.BigIntegerField(db_default=0)
    quantity = models.FloatField(db_default=0)
    # The id that the purchase had.
    purchase = models.BigIntegerField(db_default=0)


class InterestRow(NamedTuple):
    """An ``Interest`` as a plain tuple."""

    source: str
    customer: str
    guest: str
    product: str
    kind: int
    timestamp: int


class Interest(InternalModel):
    """One view of a product, or one time that it was put in a cart."""

    class Kind(models.IntegerChoices):
        CART = 1
        VIEW = 2

    # Empty unless it was imported.
    source = models.CharField(max_length=64, blank=True)
    customer = KeyField(max_length=keys.MAX_LENGTH, blank=True)
    # Without a customer: a visitor's random token, or the hash of an imported guest.
    guest = models.CharField(max_length=32, blank=True)
    product = KeyField(max_length=keys.MAX_LENGTH)
    kind = models.SmallIntegerField(choices=Kind)
    timestamp = models.BigIntegerField(db_index=True)

    class Meta(InternalModel.Meta):
        indexes = [models.Index(fields=["customer", "guest"], name="recs_interest_caller")]
