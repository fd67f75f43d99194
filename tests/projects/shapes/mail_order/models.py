"""Lines hold a SKU, and orders an e-mail address. Nobody has an account."""
# ruff: noqa: DJ008

from django.db import models
from django.utils import timezone

from tests.projects.shapes.common import Titled


class Product(Titled):
    sku = models.CharField(max_length=50, blank=True)


class Order(models.Model):
    email = models.EmailField(blank=True)
    created = models.DateTimeField(default=timezone.now)
    cancelled = models.BooleanField(default=False)


class OrderItem(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="items")
    sku = models.CharField(max_length=50)
    quantity = models.IntegerField(default=1)
    total = models.DecimalField(max_digits=8, decimal_places=2, default=5)
