from django.db.models import Min

from django_recs.shop import Shop
from tests.projects.headless.models import CheckoutLine


class Storefronts(Shop):
    line_model = "headless.OrderLine"
    product_field = "variant"
    customer_field = "order__user"
    order_field = "order"
    date_field = "order__created_at"
    quantity_field = "quantity"
    guest_field = "order__user_email"
    parent_field = "product"
    category_field = "category"
    text_fields = ["name"]

    def get_lines(self):
        return super().get_lines().exclude(order__status__in=["draft", "canceled"])

    def get_products(self, request):
        channel = request.channel if request else "uk"
        listed = super().get_products(request).filter(variants__listings__channel__slug=channel)
        return listed.annotate(price=Min("variants__listings__price"))

    def get_cart(self, request):
        if checkout := request.headers.get("Checkout"):
            return CheckoutLine.objects.filter(checkout=checkout).values_list("variant", flat=True)
        return ()

    def serialize(self, item, request):
        fields = super().serialize(item, request)
        return {**fields, "price": f"{item.price:.2f}"} if hasattr(item, "price") else fields
