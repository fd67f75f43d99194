from django_recs.shop import Shop
from tests.projects.shapes import common
from tests.projects.shapes.generic.models import Order, Plant, Product


class Store(Shop):
    line_model = "generic.OrderItem"
    product_field = "item"
    product_model = "generic.Product"
    customer_field = "order__user"
    order_field = "order"
    date_field = "order__created"
    quantity_field = "quantity"
    guest_field = "order__email"
    category_field = "category"
    text_fields = ["title"]


class Till(common.Till):
    def product(self, title, category=""):
        kind = Plant if title in ("fern", "rose") else Product
        return kind.objects.get_or_create(title=title, defaults={"category": category})[0]

    def order(self, buyer, *titles, email=""):
        order = Order.objects.create(user=buyer and self.user(buyer), email=email)
        for title in titles:
            order.items.create(item=self.product(title))
        return order
