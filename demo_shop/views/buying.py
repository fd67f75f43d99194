"""The cart, the checkout and past orders."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from demo_shop.cart import MAX_QUANTITY, Cart
from demo_shop.forms import AddForm, QuantityForm
from demo_shop.models import Order, Product
from django_recs import history, results

GUEST_ORDERS_KEY = "guest_orders"
LAST_ADDITION_KEY = "last_addition"
ORDERS_PER_PAGE = 4
BAD_QUANTITY = f"Choose a whole quantity, up to {MAX_QUANTITY}."


@require_safe
@never_cache
def cart(request: HttpRequest) -> HttpResponse:
    _drop_withdrawn(request)
    own = Cart(request)
    context = {"lines": own.lines(), "total": own.total(), "gap": own.short_of_free_shipping()}
    return render(request, "demo_shop/cart.html", {**context, "seen": _as_seen(request)})


@require_POST
def add_to_cart(request: HttpRequest, pk: int) -> HttpResponse:
    return _add(request, pk, together=False)


@require_POST
def add_together(request: HttpRequest, pk: int) -> HttpResponse:
    """The page's product and its ticked companions. What is in the cart already stays as it is."""
    return _add(request, pk, together=True)


def _add(request: HttpRequest, pk: int, *, together: bool) -> HttpResponse:
    product = Product.objects.filter(pk=pk, is_active=True).first()
    if product is None:
        messages.error(request, "That product is no longer on sale. Nothing was added.")
        return redirect("cart")
    own, form = Cart(request), AddForm(request.POST)
    if "quantity" in form.errors or not (together or form.cleaned_data["quantity"]):
        messages.error(request, BAD_QUANTITY)
        return redirect(product)
    if together and "companions" in form.errors:
        messages.error(request, "One of these products is no longer on sale. Nothing was added.")
        return redirect(product)
    if _is_double_tap(request):
        return redirect("cart")
    companions = form.cleaned_data["companions"] if together else []
    for one in (product, *companions):
        if together and one.pk in own.product_keys:
            messages.info(request, f"{one} was in your cart already, and was not added again.")
            continue
        own.add(one, (form.cleaned_data["quantity"] or 1) if one == product else 1)
        history.record(request.user, one, kind="cart", request=request)
        if one != product:  # No link was followed, so the page's script saw no click.
            results.record_click(request.user, one, "also_bought")
    return redirect("cart")


@require_POST
def set_quantity(request: HttpRequest, pk: int) -> HttpResponse:
    product, form = Product.objects.filter(pk=pk).first(), QuantityForm(request.POST)
    if not form.is_valid():
        messages.error(request, BAD_QUANTITY)
    elif product:  # Of a deleted one, the cart's page tells.
        Cart(request).set(product, form.cleaned_data["quantity"])
    return redirect("cart")


@require_POST
def checkout(request: HttpRequest) -> HttpResponse:
    user, own = _customer(request), Cart(request)
    # Nobody is sent an order other than the one that they saw.
    has_lost_lines, now = _drop_withdrawn(request), _as_seen(request)
    if not own.lines():  # The first of two taps has emptied the cart.
        del now["lines"]
    if has_lost_lines or any(request.POST.get(name, now[name]) != now[name] for name in now):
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
@never_cache
def orders(request: HttpRequest) -> HttpResponse:
    if user := _customer(request):
        own = Order.objects.filter(user=user)
    else:
        own = Order.objects.filter(pk__in=request.session.get(GUEST_ORDERS_KEY, []))
    newest_first = own.order_by("-placed_at", "-pk").prefetch_related("lines__product")
    page = Paginator(newest_first, ORDERS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "demo_shop/orders.html", {"page": page})


def _as_seen(request: HttpRequest) -> dict[str, str]:
    """What the cart's page sends back with "Place order": whose cart it showed, and what in it."""
    own = Cart(request)
    lines = (f"{line.product.pk}:{line.quantity}:{line.amount}" for line in own.lines())
    return {"cart": f"{request.user.pk}:{own.id}", "lines": " ".join(lines)}


def _is_double_tap(request: HttpRequest) -> bool:
    """Each rendering of a form has a CSRF token of its own, so an equal body is the same press."""
    if "csrfmiddlewaretoken" not in request.POST:
        return False
    press = request.path + request.POST.urlencode()
    previous, request.session[LAST_ADDITION_KEY] = request.session.get(LAST_ADDITION_KEY), press
    return bool(previous == press)


def _drop_withdrawn(request: HttpRequest) -> bool:
    titles = Cart(request).drop_withdrawn()
    for title in titles:
        messages.error(request, f"{title} is no longer on sale, and was removed from your cart.")
    return bool(titles)


def _customer(request: HttpRequest) -> User | None:
    return request.user if request.user.is_authenticated else None
