from django_recs.shop import Shop
from tests.projects.shapes import common
from tests.projects.shapes.menus.models import Order


class Store(Shop):
    line_model = "menus.Order_products"
    product_field = "product"
    customer_field = "order__user"
    order_field = "order"
    date_field = "order__created"
    category_field = "category"
    text_fields = ["title"]


class Till(common.Till):
    def order(self, buyer, *titles):
        order = Order.objects.create(user=buyer and self.user(buyer))
        order.products.add(*map(self.product, titles))
        return order
