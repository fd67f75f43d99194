from django.conf import settings
from django.db import models
from django.utils import timezone

from django_recs.models.fields import KeyField


def code():
    """A key in which case and trailing spaces matter, also on MySQL and MariaDB."""
    return KeyField(primary_key=True, max_length=60)


class Club(models.Model):
    founder = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)

    def __str__(self):
        return f"Club {self.pk}"


class Profile(models.Model):
    handle = code()
    club = models.ForeignKey(Club, models.CASCADE, null=True)
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, null=True)

    def __str__(self):
        return self.handle


class Genre(models.Model):
    slug = code()

    def __str__(self):
        return self.slug


class Book(models.Model):
    isbn = code()
    title = models.CharField(max_length=100)
    genres = models.ManyToManyField(Genre)
    published = models.BooleanField(default=True)

    def __str__(self):
        return self.title


class Sale(models.Model):
    class State(models.IntegerChoices):
        PAID = 1
        CANCELLED = 9

    reference = code()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    buyer = models.ForeignKey(Profile, models.SET_NULL, null=True)
    delivery_date = models.DateField(null=True)
    made = models.DateTimeField(default=timezone.now)
    state = models.IntegerField(choices=State, default=State.PAID)

    def __str__(self):
        return self.reference


class SaleItem(models.Model):
    sale = models.ForeignKey(Sale, models.CASCADE)
    book = models.ForeignKey(Book, models.PROTECT)
    qty = models.DecimalField(max_digits=12, decimal_places=4, default=1)

    def __str__(self):
        return f"Item {self.pk}"
