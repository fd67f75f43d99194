"""What the shops have in common: their products' fields, and how a test buys from them."""

from django.contrib.auth.models import User
from django.db import models

from django_recs.shop import get_shop


class Titled(models.Model):
    title = models.CharField(max_length=50)
    category = models.CharField(max_length=50, blank=True)

    class Meta:
        abstract = True

    def __str__(self):
        return self.title


class Till:
    """Each shop adds ``order(buyer, *titles)``, where None is a guest."""

    def product(self, title, category=""):
        products = get_shop().schema.product_model.objects
        return products.get_or_create(title=title, defaults={"category": category})[0]

    def user(self, name):
        return User.objects.get_or_create(username=name, email=f"{name}@example.com")[0]

    def customer(self, name):
        """As the app's functions take them."""
        return self.user(name)

    def sign_in(self, client, name):
        client.force_login(self.user(name))

    def code(self, title):
        """What a file of orders calls the product."""
        return self.product(title).pk
