# Like many headless shops' models, these have no text of their own.
# ruff: noqa: DJ008

from uuid import uuid4

from django.db import models
from django.utils import timezone


class Keyed(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)

    class Meta:
        abstract = True


class User(Keyed):
    email = models.EmailField(unique=True)

    USERNAME_FIELD = "email"
    REQUIRED_FIELDS = []
    is_authenticated, is_anonymous = True, False

    def __str__(self):
        return self.email


class Channel(Keyed):
    slug = models.SlugField(unique=True)


class Category(Keyed):
    name = models.CharField(max_length=100)


class Product(Keyed):
    name = models.CharField(max_length=100)
    category = models.ForeignKey(Category, models.SET_NULL, null=True)
    default_variant = models.OneToOneField(
        "ProductVariant", models.SET_NULL, null=True, related_name="+"
    )


class ProductVariant(Keyed):
    product = models.ForeignKey(Product, models.CASCADE, related_name="variants")
    name = models.CharField(max_length=100)


class VariantListing(Keyed):
    variant = models.ForeignKey(ProductVariant, models.CASCADE, related_name="listings")
    channel = models.ForeignKey(Channel, models.CASCADE)
    price = models.DecimalField(max_digits=10, decimal_places=2)


class Checkout(Keyed):
    user = models.ForeignKey(User, models.CASCADE, null=True)
    email = models.EmailField(blank=True)
    channel = models.ForeignKey(Channel, models.CASCADE)
    created_at = models.DateTimeField(default=timezone.now)


class CheckoutLine(Keyed):
    checkout = models.ForeignKey(Checkout, models.CASCADE, related_name="lines")
    variant = models.ForeignKey(ProductVariant, models.CASCADE)
    quantity = models.PositiveIntegerField(default=1)


class Order(Keyed):
    Status = models.TextChoices("Status", [(s, s) for s in ("draft", "unfulfilled", "canceled")])

    updated_at = models.DateTimeField(auto_now=True)
    created_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=20, choices=Status, default="unfulfilled")
    user = models.ForeignKey(User, models.SET_NULL, null=True)
    user_email = models.EmailField(blank=True)
    channel = models.ForeignKey(Channel, models.PROTECT)


class OrderLine(Keyed):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    variant = models.ForeignKey(ProductVariant, models.SET_NULL, null=True)
    quantity_fulfilled = models.IntegerField(default=0)
    quantity = models.IntegerField(default=1)
