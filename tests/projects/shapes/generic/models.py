"""Lines have a generic foreign key, whose ids are text. Products have UUIDs and a subclass."""
# ruff: noqa: DJ008

from uuid import uuid4

from django.conf import settings
from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.db import models
from django.utils import timezone

from tests.projects.shapes.common import Titled


class Product(Titled):
    id = models.UUIDField(primary_key=True, default=uuid4)


class Plant(Product):
    pass


class Order(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True)
    email = models.EmailField(blank=True)
    created = models.DateTimeField(default=timezone.now)


class OrderItem(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="items")
    content_type = models.ForeignKey(ContentType, models.CASCADE, related_name="+")
    object_id = models.CharField(max_length=40)
    item = GenericForeignKey()
    quantity = models.IntegerField(default=1)
