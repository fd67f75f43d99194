from django_recs.shop import Shop


class Store(Shop):
    line_model = "cascades.Line"
    product_field = "product"
    customer_field = "order__customer"
    order_field = "order"
    date_field = "order__placed_at"
    guest_field = "order__email"
    text_fields = ["title"]
