"""Fills an Oscar shop through Oscar's own baskets and OrderCreator."""

from decimal import Decimal

from django.contrib.auth.models import User
from oscar.apps.catalogue.categories import create_from_breadcrumbs
from oscar.core.loading import get_class, get_model

Basket = get_model("basket", "Basket")
Order = get_model("order", "Order")
Partner = get_model("partner", "Partner")
Product = get_model("catalogue", "Product")
ProductClass = get_model("catalogue", "ProductClass")
StockRecord = get_model("partner", "StockRecord")


def customer(name):
    return User.objects.get_or_create(username=name, email=f"{name}@example.com")[0]


def product(title):
    return Product.objects.get(title=title)


def variant(title, index=0):
    """What can be put in a basket: one of the product's children, or else itself."""
    found = product(title)
    return found.children.order_by("pk")[index] if found.is_parent else found


def add_product(title, category, *, children=0):
    kind = ProductClass.objects.get_or_create(name="Goods", requires_shipping=False)[0]
    partner = Partner.objects.get_or_create(name="Warehouse")[0]
    structure = Product.PARENT if children else Product.STANDALONE
    made = Product.objects.create(title=title, product_class=kind, structure=structure)
    made.categories.add(create_from_breadcrumbs(category))
    sold = [Product.objects.create(parent=made, structure=Product.CHILD) for _ in range(children)]
    for one in sold or [made]:
        StockRecord.objects.create(
            product=one, partner=partner, partner_sku=one.pk, price=Decimal(12), num_in_stock=99
        )
    return made


def place_order(user, products, **fields):
    basket = Basket.objects.create(owner=user)
    basket.strategy = get_class("partner.strategy", "Selector")().strategy(user=user)
    for one in products:
        basket.add_product(one)
    shipping = get_class("shipping.methods", "NoShippingRequired")()
    charge = shipping.calculate(basket)
    total = get_class("checkout.calculators", "OrderTotalCalculator")().calculate(basket, charge)
    creator = get_class("order.utils", "OrderCreator")()
    order = creator.place_order(basket, total, shipping, charge, user=user, **fields)
    basket.submit()
    return order


def two_tastes():
    """``cook0``… buy ``pan0``…, and ``runner0``… buy sizes of ``shoe0``…; each lacks a third."""
    for who, ware, category, children in (
        ("cook", "pan", "Home > Kitchen", 0),
        ("runner", "shoe", "Sport > Running", 2),
    ):
        for n in range(6):
            add_product(f"{ware}{n}", category, children=children)
        for number in range(6):
            wares = [variant(f"{ware}{n}", number % 2) for n in range(6) if (n + number) % 3]
            place_order(customer(f"{who}{number}"), wares)
