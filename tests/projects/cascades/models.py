from django.db import models
from django.utils import timezone

# Before Django 6.1 the tests skip.
CASCADE = getattr(models, "DB_CASCADE", models.CASCADE)
SET_NULL = getattr(models, "DB_SET_NULL", models.SET_NULL)


class Company(models.Model):
    def __str__(self):
        return f"Company {self.pk}"


class Account(models.Model):
    company = models.ForeignKey(Company, CASCADE)

    def __str__(self):
        return f"Account {self.pk}"


class Customer(models.Model):
    account = models.OneToOneField(Account, CASCADE)
    email = models.EmailField()

    def __str__(self):
        return self.email


class Product(models.Model):
    title = models.CharField(max_length=50)

    def __str__(self):
        return self.title


class Order(models.Model):
    customer = models.ForeignKey(Customer, SET_NULL, null=True)
    email = models.EmailField(blank=True)
    placed_at = models.DateTimeField(default=timezone.now)

    def __str__(self):
        return f"Order {self.pk}"


class Line(models.Model):
    order = models.ForeignKey(Order, CASCADE)
    product = models.ForeignKey(Product, CASCADE)

    def __str__(self):
        return f"Line {self.pk}"
