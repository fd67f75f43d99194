"""The shop's pages, written as a shop would, and a few that let tests use a warm process."""

import random
import sys
import threading
from contextlib import nullcontext
from datetime import timedelta

from django.contrib.auth.models import AnonymousUser, User
from django.db import transaction
from django.http import HttpResponse, JsonResponse
from django.template import RequestContext, Template
from django.urls import path
from django.utils import timezone

from django_recs import history, recommend
from tests import shopping
from tests.store.models import Order, OrderLine, Product, with_keys

PAGE = """{% load recs %}<h1>{{ product }}</h1>
{% recs "customers_like_you" product=product %}
{% recs "also_bought" product=product %}
{% recs "trending" %}
<footer>{{ products.count }} products</footer>"""


def sign_in_by_query(get_response):
    def handle(request):
        name = request.GET.get("customer")
        request.user = User.objects.get(username=name) if name else AnonymousUser()
        return get_response(request)

    return handle


def checkout(request):
    """``style`` is "atomic", "autocommit", "bulk" (autocommit and bulk_create) or "rollback"."""
    style = request.GET.get("style", "atomic")
    callbacks = []
    with transaction.atomic() if style in ("atomic", "rollback") else nullcontext():
        # A read before the writes, as every real checkout has.
        products = list(Product.objects.filter(title__in=request.GET.getlist("product")))
        order = Order.objects.create(user=request.user if request.user.pk else None)
        lines = [OrderLine(order=order, product=product) for product in products]
        if style == "bulk":
            OrderLine.objects.bulk_create(lines)
        else:
            for line in lines:
                line.save()
        transaction.on_commit(lambda: callbacks.append("confirmation"))
        if style == "rollback":
            transaction.set_rollback(True)
    response = JsonResponse({"order": order.pk})
    # Under ATOMIC_REQUESTS the commit comes after the view has returned.
    transaction.on_commit(lambda: response.headers.setdefault("Callbacks", ",".join(callbacks)))
    return response


@transaction.atomic
def change(request):
    order = Order.objects.select_for_update().get(pk=request.GET["order"])
    how, line = request.GET["how"], order.lines.order_by("pk").first()
    if how == "cancel":
        order.status = "cancelled"
        order.save()
    elif how == "cancel_silently":
        Order.objects.filter(pk=order.pk).update(status="cancelled")
    elif how == "add_line" or line is None:
        order.lines.create(product=Product.objects.get(title=request.GET["product"]))
    elif how == "delete_line":
        line.delete()
    else:
        line.quantity += 1
        line.save()
    return JsonResponse({})


def sign_up(request):
    User.objects.bulk_create(User(username=name) for name in request.GET.getlist("name"))
    return JsonResponse({})


def delete_customers(request):
    with transaction.atomic():
        User.objects.filter(username__in=request.GET.getlist("name")).delete()
        remaining = User.objects.count()
        transaction.set_rollback("rollback" in request.GET)
    return JsonResponse({"remaining": remaining})


def product_page(request):
    product = Product.objects.get(title=request.GET["product"])
    if request.user.pk and "record" in request.GET:
        history.record(request.user, product, "purchase" if "bought" in request.GET else "view")
    values = {"product": product, "products": Product.objects.all()}
    return HttpResponse(Template(PAGE).render(RequestContext(request, values)))


def lists(request):
    found = {"trending": recommend.trending()}
    for customer in User.objects.filter(username__in=request.GET.getlist("name")):
        found[f"for {customer}"] = recommend.customers_like_you(customer)
        found[f"like {customer}"] = recommend.similar_customers(customer)
    for product in Product.objects.filter(title__in=request.GET.getlist("product")):
        found[f"with {product}"] = recommend.also_bought(product)
    return JsonResponse({name: [str(one.item) for one in some] for name, some in found.items()})


def trending(request):
    return JsonResponse({str(one.item): one.score for one in recommend.trending(limit=100)})


@transaction.non_atomic_requests
def rebuild(request):
    shopping.rebuild(full="full" in request.GET, if_due="if_due" in request.GET)
    return JsonResponse({})


def browse(request):
    shopping.browse()
    return JsonResponse({})


def delay(request):
    from django_recs import tasks

    tasks.rebuild.delay()
    return JsonResponse({})


def grow(request):
    """Adds customers ``buyer0``…, each with an order from one of ten tastes. Sends no signal."""
    chance, now = random.Random(0), timezone.now()
    wares = Product.objects.bulk_create(Product(title=f"ware{n}") for n in range(100))
    names = (f"buyer{n}" for n in range(int(request.GET["customers"])))
    orders = Order.objects.bulk_create(
        Order(user=user, placed_at=now - timedelta(days=chance.randrange(1, 200)))
        for user in User.objects.bulk_create(with_keys(User(username=name) for name in names))
    )
    OrderLine.objects.bulk_create(
        OrderLine(order=order, product=ware)
        for number, order in enumerate(orders)
        for ware in chance.sample(wares[number % 10 :: 10], 3)
    )
    return JsonResponse({})


def process(request):
    threads = [thread for thread in threading.enumerate() if thread.name == "django_recs"]
    return JsonResponse({"background_threads": len(threads), "scipy": "scipy" in sys.modules})


urlpatterns = [
    path(f"{view.__name__}/", view)
    for view in (
        checkout,
        change,
        sign_up,
        delete_customers,
        product_page,
        lists,
        trending,
        rebuild,
        browse,
        delay,
        grow,
        process,
    )
]
