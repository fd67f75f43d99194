"""The purchases as the app holds them, to check them against the shop's orders."""

from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.formats import number_format
from django.utils.translation import gettext_lazy as _

from django_recs.admin import searching
from django_recs.admin.base import ReadOnlyAdmin
from django_recs.admin.naming import attach_titles
from django_recs.models import Purchase


@admin.register(Purchase)
class PurchaseAdmin(ReadOnlyAdmin):
    """Its permission, ``view_purchase``, is also what shows a customer on any other page."""

    list_display = ["order", "placed", "buyer", "product_title", "units", "origin"]
    list_display_links = None
    fields = readonly_fields = ("order", "line", "placed", "customer", "product", "units")
    list_per_page = 50
    most_listed = 1_000_000
    search_fields = ["customer"]
    search_help_text = _("Search for a customer, or by an order's key.")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if text := search_term.replace("\x00", "").strip():
            customers = Q(customer__in=searching.keys_matching(request, "customer", text))
            queryset = queryset.filter(customers | Q(source=Purchase.SHOP, order=text))
        return queryset, False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        attach_titles(changelist.result_list, product="product", customer="customer")
        return changelist

    @admin.display(description=_("date"))
    def placed(self, purchase: Purchase) -> datetime:
        return purchase.date

    @admin.display(description=_("product"))
    def product_title(self, purchase: Any) -> Any:
        return purchase.titles["product"]

    @admin.display(description=_("customer"))
    def buyer(self, purchase: Any) -> Any:
        return purchase.titles["customer"] or _("(a guest)")

    @admin.display(description=_("quantity"))
    def units(self, purchase: Purchase) -> str:
        return number_format(f"{purchase.quantity:.12g}")

    @admin.display(description=_("source"))
    def origin(self, purchase: Purchase) -> Any:
        return purchase.source or _("the shop")
