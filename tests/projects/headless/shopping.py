"""Fills the shop as Saleor would: an order is saved, and its lines come by bulk_create."""

from tests.projects.headless.models import (
    Category,
    Channel,
    Order,
    OrderLine,
    Product,
    ProductVariant,
    User,
    VariantListing,
)


def customer(name):
    return User.objects.get_or_create(email=f"{name}@example.com")[0]


def product(name):
    return Product.objects.get(name=name)


def variant(name, size="S"):
    return ProductVariant.objects.get(product__name=name, name=size)


def names(recommendations):
    return [recommendation.item.name for recommendation in recommendations]


def order(user, *products, size="S", **fields):
    placed = Order.objects.create(user=user, channel=Channel.objects.get(slug="uk"), **fields)
    OrderLine.objects.bulk_create(
        OrderLine(order=placed, variant=variant(name, size)) for name in products
    )
    return placed


def two_tastes():
    """Cooks buy ``pan0``…, and runners ``shoe0``…. Only pans are listed in the "us" channel."""
    prices = {Channel.objects.create(slug="uk"): 10, Channel.objects.create(slug="us"): 13}
    for who, ware, shelf in (("cook", "pan", "Kitchen"), ("runner", "shoe", "Running")):
        category = Category.objects.create(name=shelf)
        for n in range(6):
            made = Product.objects.create(name=f"{ware}{n}", category=category)
            for size in "SL":
                sold = made.variants.create(name=size)
                for channel, price in prices.items():
                    if ware == "pan" or channel.slug == "uk":
                        VariantListing.objects.create(variant=sold, channel=channel, price=price)
        for number in range(6):
            wares = [f"{ware}{n}" for n in range(6) if (n + number) % 3]
            order(customer(f"{who}{number}"), *wares, size="SL"[number % 2])
    # Guests among customers: a column of keys with gaps in it.
    order(None, "pan1", "pan2", user_email="Guest@example.com")
    order(None, "shoe1", "shoe2")
