"""Lines have a generic foreign key with integer ids. Customers are a payment service's ids."""
# ruff: noqa: DJ008

from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.db import models
from django.utils import timezone

from tests.projects.shapes.common import Titled


class Ticket(Titled):
    pass


class Donation(models.Model):
    pass


class Order(models.Model):
    customer_id = models.CharField(max_length=40, blank=True)
    created = models.DateField(default=timezone.localdate)


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="items")
    product_type = models.ForeignKey(ContentType, models.SET_NULL, "+", null=True)
    product_id = models.PositiveIntegerField(null=True)
    product = GenericForeignKey("product_type", "product_id")
