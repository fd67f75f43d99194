from tests.store.recs import Store


class PaidStore(Store):
    amount_field = "amount"
    currency_field = "order__currency"


class BrandStore(Store):
    category_field = "brand"


class ManyCategoriesStore(Store):
    """A product is in the categories of all its children."""

    category_field = "product__category"


class MisfilteredStore(Store):
    def get_lines(self):
        return super().get_lines().filter(order__status="settled")


class StaffSeesAllStore(Store):
    def get_products(self, request):
        if request and request.user.is_staff:
            return self.schema.product_model.objects.all()
        return super().get_products(request)


class NestedStore(Store):
    """Every category lies under the one named Home."""

    def get_subcategories(self, key):
        categories = self.schema.category.model.objects
        is_top = categories.filter(pk=key, name="Home").exists()
        return categories.values_list("pk", flat=True) if is_top else ()
