"""The cart, the checkout and past orders."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from demo_shop.cart import MAX_QUANTITY, Cart
from demo_shop.forms import CompanionsForm, QuantityForm
from demo_shop.models import Order, Product
from django_recs import history, results

GUEST_ORDERS_KEY = "guest_orders"
ORDERS_PER_PAGE = 4
BAD_QUANTITY = f"Choose a whole quantity, up to {MAX_QUANTITY}."


@require_safe
def cart(request: HttpRequest) -> HttpResponse:
    _drop_withdrawn(request)
    own = Cart(request)
    context = {"lines": own.lines(), "total": own.total(), "gap": own.short_of_free_shipping()}
    return render(request, "demo_shop/cart.html", context)


@require_POST
def add_to_cart(request: HttpRequest, pk: int) -> HttpResponse:
    product = get_object_or_404(Product, pk=pk, is_active=True)
    form = QuantityForm(request.POST)
    if not form.is_valid() or not form.cleaned_data["quantity"]:
        messages.error(request, BAD_QUANTITY)
        return redirect(product)
    Cart(request).add(product, form.cleaned_data["quantity"])
    history.record(request.user, product, kind="cart", request=request)
    return redirect("cart")


@require_POST
def add_together(request: HttpRequest, pk: int) -> HttpResponse:
    """The page's product and its ticked companions. What is in the cart already stays as it is."""
    product = get_object_or_404(Product, pk=pk, is_active=True)
    form, own = CompanionsForm(request.POST), Cart(request)
    if not form.is_valid():
        messages.error(request, "One of these products is no longer on sale. Nothing was added.")
        return redirect(product)
    for one in (product, *form.cleaned_data["companions"]):
        if one.pk not in own.product_keys:
            own.add(one, 1)
            history.record(request.user, one, kind="cart", request=request)
            if one != product:  # No link was followed, so the page's script saw no click.
                results.record_click(request.user, one, "also_bought")
    return redirect("cart")


@require_POST
def set_quantity(request: HttpRequest, pk: int) -> HttpResponse:
    product = get_object_or_404(Product, pk=pk)
    form = QuantityForm(request.POST)
    if form.is_valid():
        Cart(request).set(product, form.cleaned_data["quantity"])
    else:
        messages.error(request, BAD_QUANTITY)
    return redirect("cart")


@require_POST
def checkout(request: HttpRequest) -> HttpResponse:
    user, own = _customer(request), Cart(request)
    # Nobody is sent an order other than the one that they saw.
    has_lost_lines = _drop_withdrawn(request)
    total = str(own.total())
    if has_lost_lines or (own.lines() and request.POST.get("total", total) != total):
        messages.error(request, "Your cart has changed, so no order was placed. Please check it.")
        return redirect("cart")
    order = own.check_out(user)
    if order is None:
        return redirect("cart")
    if user is None:
        request.session[GUEST_ORDERS_KEY] = [*request.session.get(GUEST_ORDERS_KEY, []), order.pk]
    messages.success(request, f"Thank you. {order} is placed.")
    return redirect("orders")


@require_safe
def orders(request: HttpRequest) -> HttpResponse:
    if user := _customer(request):
        own = Order.objects.filter(user=user)
    else:
        own = Order.objects.filter(pk__in=request.session.get(GUEST_ORDERS_KEY, []))
    newest_first = own.order_by("-placed_at", "-pk").prefetch_related("lines__product")
    page = Paginator(newest_first, ORDERS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "demo_shop/orders.html", {"page": page})


def _drop_withdrawn(request: HttpRequest) -> bool:
    titles = Cart(request).drop_withdrawn()
    for title in titles:
        messages.error(request, f"{title} is no longer on sale, and was removed from your cart.")
    return bool(titles)


def _customer(request: HttpRequest) -> User | None:
    return request.user if request.user.is_authenticated else None
