from django_recs.shop import Shop
from tests.projects.shapes import common
from tests.projects.shapes.mail_order.models import Order, Product


class Store(Shop):
    line_model = "mail_order.OrderItem"
    product_field = "sku"
    product_model = "mail_order.Product"
    product_lookup = "sku"
    customer_field = "order__email"
    order_field = "order"
    date_field = "order__created"
    quantity_field = "quantity"
    amount_field = "total"
    category_field = "category"
    text_fields = ["title"]

    def get_lines(self):
        return super().get_lines().exclude(order__cancelled=True)

    def get_customer(self, request):
        return request.session.get("verified_email")


class Till(common.Till):
    def product(self, title, category=""):
        defaults = {"category": category, "sku": self.code(title)}
        return Product.objects.get_or_create(title=title, defaults=defaults)[0]

    def code(self, title):
        return title.upper()

    def customer(self, name):
        return f"{name}@example.com"

    def sign_in(self, client, name):
        session = client.session
        session["verified_email"] = self.customer(name).title()
        session.save()

    def order(self, buyer, *titles, email=""):
        order = Order.objects.create(email=self.customer(buyer) if buyer else email)
        for title in titles:
            order.items.create(sku=self.product(title).sku)
        return order
