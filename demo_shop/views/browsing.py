"""The home, category and product pages. Their templates ask for the recommendations."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from demo_shop.models import Category, Product
from django_recs import history, recommend
from django_recs.conf import MAX_RANKED

PAGE_SIZE = 18
ORDERS = {"": "Catalogue", "recommended": "Recommended", "price": "Price"}


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return render(request, "demo_shop/home.html")


@require_safe
def products(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """One category, or the whole catalogue; either can be searched."""
    category = None if pk is None else get_object_or_404(Category, pk=pk)
    shown = Product.objects.filter(is_active=True)
    if category:
        shown = shown.filter(category=category)
    query = request.GET.get("q", "").strip()
    for word in query.split():
        shown = shown.filter(Q(title__icontains=word) | Q(sku__iexact=word))
    orders = dict(ORDERS)
    if shown.count() > MAX_RANKED:  # recommend.rank takes no more.
        del orders["recommended"]
    sort = name if (name := request.GET.get("sort")) in orders else ""
    page = Paginator(_sorted(request, shown, sort), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"category": category, "page": page, "query": query, "orders": orders, "sort": sort}
    return render(request, "demo_shop/products.html", context)


@require_safe
def product(request: HttpRequest, pk: int) -> HttpResponse:
    shown = get_object_or_404(Product.objects.select_related("category"), pk=pk, is_active=True)
    history.record(request.user, shown, kind="view", request=request)
    return render(request, "demo_shop/product.html", {"product": shown})


def _sorted(request: HttpRequest, shown: QuerySet[Product], sort: str) -> Any:
    if sort == "recommended":
        # All the products are ranked, and only then cut into pages.
        return [one.item for one in recommend.rank(request.user, shown, request=request)]
    return shown.order_by("price", "pk") if sort == "price" else shown
