"""An order has a many-to-many relation to its products, so its lines have no model of their own."""
# ruff: noqa: DJ008

from django.conf import settings
from django.db import models
from django.utils import timezone

from tests.projects.shapes.common import Titled


class Product(Titled):
    pass


class Order(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True)
    products = models.ManyToManyField(Product)
    created = models.DateTimeField(default=timezone.now)
