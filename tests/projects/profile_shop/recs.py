from django_recs.shop import Shop
from tests.projects.profile_shop.models import Profile, Sale


class Bookshop(Shop):
    line_model = "profile_shop.SaleItem"
    product_field = "book"
    customer_field = "sale__buyer"
    order_field = "sale"
    date_field = "sale__made"
    quantity_field = "qty"
    category_field = "genres"
    text_fields = ["title"]

    def get_lines(self):
        return super().get_lines().exclude(sale__state=Sale.State.CANCELLED)

    def get_products(self, request):
        return super().get_products(request).filter(published=True)

    def get_customer(self, request):
        user = super().get_customer(request)
        return user and Profile.objects.filter(user=user).first()
