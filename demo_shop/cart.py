"""The cart, kept in the session, and the checkout that turns it into an order."""

from dataclasses import dataclass
from decimal import Decimal
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest

from demo_shop.models import Order, Product

SESSION_KEY = "cart"
ID_KEY = "cart_id"
MAX_QUANTITY = 99
FREE_SHIPPING_FROM = Decimal(60)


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
    def id(self) -> str:
        """Stays from the first product until another is added after the checkout."""
        return str(self._session.get(ID_KEY, ""))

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

    def drop_withdrawn(self) -> list[str]:
        """Takes out the products that have left the shop, and returns their titles."""
        gone = set(self.product_keys) - {line.product.pk for line in self.lines()}
        known = Product.objects.in_bulk(gone)
        for key in gone:
            self._session[SESSION_KEY] = self._with(key, 0)
        return [str(known.get(key, "A product in your cart")) for key in sorted(gone)]

    def total(self) -> Decimal:
        return sum((line.amount for line in self.lines()), Decimal(0))

    def short_of_free_shipping(self) -> Decimal:
        return max(FREE_SHIPPING_FROM - self.total(), Decimal(0))

    def count(self) -> int:
        return sum(line.quantity for line in self.lines())

    def add(self, product: Product, quantity: int) -> None:
        self.set(product, self._quantities.get(str(product.pk), 0) + quantity)

    def set(self, product: Product, quantity: int) -> None:
        if not self._quantities:
            self._session[ID_KEY] = uuid4().hex
        self._session[SESSION_KEY] = self._with(product.pk, quantity)

    def _with(self, product_key: int, quantity: int) -> dict[str, int]:
        quantities = self._quantities | {str(product_key): min(quantity, MAX_QUANTITY)}
        return {key: count for key, count in quantities.items() if count}

    def check_out(self, user: User | None) -> Order | None:
        """Places the order and empties the cart. Asked again, it returns the same order."""
        cart_id, lines = self._session.setdefault(ID_KEY, uuid4().hex), self.lines()
        if not lines:
            return Order.objects.filter(cart_id=cart_id).first()
        with transaction.atomic():
            order, is_new = Order.objects.get_or_create(cart_id=cart_id, defaults={"user": user})
            for line in lines if is_new else ():
                order.lines.create(product=line.product, quantity=line.quantity, amount=line.amount)
        del self._session[SESSION_KEY]
        return order
