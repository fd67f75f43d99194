"""The app's own data, to check against the shop's: the purchases, and the live build's rows."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.formats import number_format
from django.utils.translation import gettext_lazy as _

from django_recs.admin import searching
from django_recs.admin.read_only import ReadOnlyAdmin, has_perm
from django_recs.admin.searching import attach_titles, row_titles
from django_recs.models import Purchase, Similarity, State
from django_recs.shop.keys import unpack
from django_recs.storage.manifest import Manifest

GRAPHS = {
    "same_customers": _("Bought by the same customers"),
    "same_order": _("Bought in the same order"),
    "bought_next": _("Bought soon after"),
    "similar_text": _("Similar text"),
    "same_visit": _("Viewed in the same visit"),
}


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


@admin.register(Similarity)
class SimilarityAdmin(ReadOnlyAdmin):
    """Which products, and which customers, the live build holds to be alike."""

    list_display = ["subject", "kind", "key", "build"]
    list_filter = ["kind"]
    list_per_page = 50
    ordering = ["-kind", "-key", "-build"]
    search_fields = ["key"]
    search_help_text = _("Search for a product or a customer.")
    fields = readonly_fields = ("subject", "kind", "key", "build", "nearest")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Similarity]:
        live = Manifest.loads(State.load().manifest)
        rows = Similarity.objects.defer("data", "neighbours")
        if live is None:
            return rows.none()
        rows = rows.filter(kind__in=_kinds_seen(request))
        same_subject = Similarity.objects.filter(kind=OuterRef("kind"), key=OuterRef("key"))
        newer = same_subject.filter(build__gt=OuterRef("build"), build__lte=live.build)
        # With "+ 0" no planner can prefer the index on builds, and then sort all of a build.
        rows = rows.alias(of_build=F("build") + 0)
        return rows.filter(~Exists(newer), of_build__range=(live.base, live.build))

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if search_term.strip():
            found = Q()
            for kind in _kinds_seen(request):
                found |= Q(kind=kind, key__in=searching.keys_matching(request, kind, search_term))
            queryset = queryset.filter(found)
        return queryset, False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        for kind in Similarity.Kind.values:
            rows = [row for row in changelist.result_list if row.kind == kind]
            attach_titles(rows, key=kind)
        return changelist

    @admin.display(description=_("subject"))
    def subject(self, row: Any) -> Any:
        return row.titles["key"] if hasattr(row, "titles") else _titles(row.kind, [row.key])[0]

    @admin.display(description=_("neighbours"))
    def nearest(self, row: Similarity) -> str:
        from django_recs.engine.data import packing
        from django_recs.serving.read_state import choose_alias, read_state
        from django_recs.storage.snapshot import LiveSnapshot

        reading = read_state(choose_alias(None), None)
        groups: dict[Any, tuple[list[str], Any]] = {}
        if row.kind == Similarity.Kind.CUSTOMER:
            scores = packing.customer_similarities(bytes(row.data))
            keys = unpack(row.neighbours)[: len(scores)]
            keys = ["" if reading.revision.has_forgotten(key) else key for key in keys]
            groups[_("Similar customers")] = (keys, scores)
        elif isinstance(reading.snapshot, LiveSnapshot):
            products = reading.snapshot.keys.products
            for graph, (positions, scores) in packing.product_neighbours(bytes(row.data)).items():
                groups[GRAPHS.get(graph, graph)] = ([products[p] for p in positions], scores)
        tables = {
            caption: list(zip(_titles(row.kind, keys), scores.tolist(), strict=True))
            for caption, (keys, scores) in groups.items()
            if keys
        }
        return render_to_string("admin/django_recs/neighbours.html", {"tables": tables.items()})


def _kinds_seen(request: HttpRequest) -> list[str]:
    sees_customers = has_perm(request, "view_purchase")
    return Similarity.Kind.values if sees_customers else [Similarity.Kind.PRODUCT]


def _titles(kind: str, keys: Sequence[str]) -> list[str]:
    names = row_titles(kind, keys)
    return [names[key] if key else str(_("(a guest)")) for key in keys]
