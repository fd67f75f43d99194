from django_recs.shop import Shop


class Store(Shop):
    line_model = "store.OrderLine"
    product_field = "product"
    customer_field = "order__user"
    order_field = "order"
    date_field = "order__placed_at"
    quantity_field = "quantity"
    guest_field = "order__email"
    category_field = "category"
    text_fields = ["title"]

    def get_lines(self):
        return super().get_lines().exclude(order__status="cancelled")

    def get_products(self, request):
        return super().get_products(request).filter(is_active=True)

    def get_cart(self, request):
        return getattr(request, "session", {}).get("cart", [])


class VariantStore(Store):
    parent_field = "parent"
