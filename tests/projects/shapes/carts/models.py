"""An order has a many-to-many relation to its items, and begins life as the cart."""
# ruff: noqa: DJ008

from django.conf import settings
from django.db import models
from django.utils import timezone

from tests.projects.shapes.common import Titled


class Item(Titled):
    kind = models.CharField(max_length=2, choices=[("K", "Kitchen"), ("G", "Garden")], default="K")


class OrderItem(models.Model):
    item = models.ForeignKey(Item, models.CASCADE)
    quantity = models.IntegerField(default=1)
    parcels = models.ManyToManyField("Parcel", through="Packing", related_name="items")


class Order(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True)
    email = models.EmailField(blank=True)
    items = models.ManyToManyField(OrderItem)
    ordered = models.BooleanField(default=True)
    ordered_date = models.DateTimeField(default=timezone.now)


class Parcel(models.Model):
    """Another grouping: declared on the line, through a model, and for a customer's UUID."""

    buyer = models.UUIDField()
    packed = models.DateTimeField(default=timezone.now)


class Packing(models.Model):
    parcel = models.ForeignKey(Parcel, models.CASCADE)
    item = models.ForeignKey(OrderItem, models.CASCADE)
