from django_recs.shop import Shop
from tests.projects.shapes import common
from tests.projects.shapes.carts.models import Order, OrderItem


class Store(Shop):
    line_model = "carts.OrderItem"
    product_field = "item"
    customer_field = "order__user"
    order_field = "order"
    date_field = "order__ordered_date"
    quantity_field = "quantity"
    guest_field = "order__email"
    category_field = "category"
    text_fields = ["title"]

    def get_lines(self):
        return super().get_lines().filter(order__ordered=True)


class Till(common.Till):
    def line(self, title):
        return OrderItem.objects.create(item=self.product(title))

    def order(self, buyer, *titles, email=""):
        order = Order.objects.create(user=buyer and self.user(buyer), email=email)
        order.items.add(*map(self.line, titles))
        return order
