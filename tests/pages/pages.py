"""Pages for the tests: each renders the template that its query string holds."""

from django.contrib.auth import login
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from django.views.decorators.cache import cache_control, cache_page

from django_recs import recommend
from tests.shopping import customer
from tests.store import urls
from tests.store.models import Order, OrderLine, Product


def page(request):
    template = Template("{% load recs cache %}" + request.GET["template"])
    product = Product.objects.filter(title=request.GET.get("product")).first()
    return HttpResponse(template.render(RequestContext(request, {"product": product})))


def from_python(request):
    return HttpResponse(" ".join(str(r.item) for r in recommend.buy_again(request.user)))


def sign_in(request, name):
    login(request, customer(name))
    return HttpResponse("Signed in")


def strict(request):
    response = page(request)
    response["Content-Security-Policy"] = (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
        " require-trusted-types-for 'script'"
    )
    return response


def checkout_in_autocommit(request):
    placed = Order.objects.create(user=request.user)
    first, *others = Product.objects.all()[:5]
    OrderLine.objects.create(order=placed, product=first)
    OrderLine.objects.bulk_create(OrderLine(order=placed, product=other) for other in others)
    return HttpResponse()


urlpatterns = [
    *urls.urlpatterns,
    path("page/", page),
    path("cached/", cache_page(60)(page)),
    path("cached-python/", cache_page(60)(from_python)),
    path("public/", cache_control(public=True, s_maxage=600)(page)),
    path("sign-in/<name>/", sign_in),
    path("strict/", strict),
    path("checkout/", checkout_in_autocommit),
]
