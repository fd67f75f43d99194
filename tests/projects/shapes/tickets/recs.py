from django_recs.shop import Shop
from tests.projects.shapes import common
from tests.projects.shapes.tickets.models import Order


class Store(Shop):
    line_model = "tickets.OrderLine"
    product_field = "product"
    product_model = "tickets.Ticket"
    customer_field = "order__customer_id"
    order_field = "order"
    date_field = "order__created"
    category_field = "category"
    text_fields = ["title"]

    def get_customer(self, request):
        user = super().get_customer(request)
        return user and f"cus_{user.username}"


class Till(common.Till):
    def customer(self, name):
        return f"cus_{name}"

    def order(self, buyer, *titles):
        order = Order.objects.create(customer_id=self.customer(buyer) if buyer else "")
        for title in titles:
            order.items.create(product=self.product(title))
        return order
