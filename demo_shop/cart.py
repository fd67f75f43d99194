"""The cart, kept in the session, and the checkout that turns it into an order."""

from dataclasses import dataclass
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest

from demo_shop.models import Order, OrderLine, Product

SESSION_KEY = "cart"
MAX_QUANTITY = 99


@dataclass(frozen=True, kw_only=True)
class CartLine:
    product: Product
    quantity: int

    @property
    def amount(self) -> Decimal:
        return self.product.price * self.quantity


class Cart:
    def __init__(self, request: HttpRequest) -> None:
        self._session = request.session

    @property
    def _quantities(self) -> dict[str, int]:
        return dict(self._session.get(SESSION_KEY, {}))

    @property
    def product_keys(self) -> list[int]:
        return [int(key) for key in self._quantities]

    def lines(self) -> list[CartLine]:
        """In the order they were added, without products that have left the shop since."""
        on_sale = Product.objects.filter(is_active=True).in_bulk(self.product_keys)
        return [
            CartLine(product=on_sale[int(key)], quantity=quantity)
            for key, quantity in self._quantities.items()
            if int(key) in on_sale
        ]

    def count(self) -> int:
        return sum(line.quantity for line in self.lines())

    def add(self, product: Product, quantity: int) -> None:
        self.set(product, self._quantities.get(str(product.pk), 0) + quantity)

    def set(self, product: Product, quantity: int) -> None:
        quantities = self._quantities | {str(product.pk): min(quantity, MAX_QUANTITY)}
        self._session[SESSION_KEY] = {key: count for key, count in quantities.items() if count}

    def check_out(self, user: User | None) -> Order | None:
        """Place the order and empty the cart. An empty cart places nothing."""
        lines = self.lines()
        if not lines:
            return None
        with transaction.atomic():
            order = Order.objects.create(user=user)
            for line in lines:
                OrderLine.objects.create(
                    order=order, product=line.product, quantity=line.quantity, amount=line.amount
                )
        del self._session[SESSION_KEY]
        return order
