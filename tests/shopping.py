"""Short ways to fill the test shop."""

from datetime import timedelta

from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.utils import timezone

from tests.store.models import Category, Order, OrderLine, Product


def customer(name):
    return get_user_model().objects.get_or_create(username=name)[0]


def product(title, **fields):
    return Product.objects.get_or_create(title=title, defaults=fields)[0]


def order(buyer, *titles, days_ago=0, email="", **quantities):
    """``order("c1", "tea", milk=2)``; the buyer is a customer's name, or None for a guest."""
    placed = Order.objects.create(
        user=customer(buyer) if buyer else None,
        email=email,
        placed_at=timezone.now() - timedelta(days=days_ago),
    )
    for title, quantity in {**dict.fromkeys(titles, 1), **quantities}.items():
        OrderLine.objects.create(order=placed, product=product(title), quantity=quantity)
    return placed


def rebuild(**options):
    call_command("recs_rebuild", verbosity=0, **options)


def titles(recommendations):
    return [str(recommendation.item) for recommendation in recommendations]


def two_tastes(size=12, customers=10):
    """Customers ``cook0``… buy ``pan0``…, and ``gardener0``… buy ``seed0``…; each lacks a third."""
    orders, lines = [], []
    for who, ware, shelf in (("cook", "pan", "Kitchen"), ("gardener", "seed", "Garden")):
        category = Category.objects.create(name=shelf)
        wares = [product(f"{ware}{n}", category=category) for n in range(size)]
        for number in range(customers):
            placed = Order(
                user=customer(f"{who}{number}"),
                placed_at=timezone.now() - timedelta(days=1 + number),
            )
            orders.append(placed)
            lines += [(placed, one) for n, one in enumerate(wares) if (n + number) % 3]
    Order.objects.bulk_create(orders)
    OrderLine.objects.bulk_create(OrderLine(order=placed, product=one) for placed, one in lines)
