from django_recs.shop import Shop
from tests.projects.shapes import common
from tests.projects.shapes.variations.models import Order


class Store(Shop):
    line_model = "variations.OrderItem"
    product_field = "sku"
    product_model = "variations.ProductVariation"
    product_lookup = "sku"
    customer_field = "order__user_id"
    order_field = "order"
    date_field = "order__time"
    quantity_field = "quantity"
    guest_field = "order__billing_email"
    parent_field = "product"
    category_field = "category"
    text_fields = ["title"]
    price_field = "variations__price"
    image_field = "productimage__image"
    added_field = "created"

    def get_customer(self, request):
        user = super().get_customer(request)
        return user and user.pk


class Till(common.Till):
    def code(self, title, size="S"):
        return self.product(title).variations.get_or_create(sku=f"{title}-{size}")[0].sku

    def customer(self, name):
        return self.user(name).pk

    def order(self, buyer, *titles, email=""):
        order = Order.objects.create(user_id=buyer and self.customer(buyer), billing_email=email)
        for title in titles:
            order.items.create(sku=self.code(title, "SML"[order.pk % 3]))
        return order
