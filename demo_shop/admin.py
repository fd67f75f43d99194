from django.contrib import admin

from demo_shop.models import Category, Order, OrderLine, Product

admin.site.site_header = admin.site.site_title = "Fern & Kettle admin"


@admin.register(Category)
class CategoryAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    search_fields = ["name"]


@admin.register(Product)
class ProductAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["title", "sku", "category", "price", "is_active"]
    list_editable = ["is_active"]
    list_filter = ["is_active"]
    list_select_related = ["category"]
    search_fields = ["title", "sku"]
    autocomplete_fields = ["category"]


class OrderLineInline(admin.TabularInline):  # type: ignore[type-arg]
    model = OrderLine
    autocomplete_fields = ["product"]
    extra = 0


@admin.register(Order)
class OrderAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["__str__", "user", "placed_at", "status"]
    list_filter = ["status"]
    list_select_related = ["user"]
    search_fields = ["user__username"]
    autocomplete_fields = ["user"]
    inlines = [OrderLineInline]
