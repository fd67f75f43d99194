from django.db import transaction
from django.http import JsonResponse
from django.urls import include, path

from tests.projects.headless import shopping


def complete_checkout(request):
    def place():
        order = shopping.order(request.user or None, *request.POST.getlist("product"))
        return JsonResponse({"order": order.pk})

    return transaction.atomic(place)() if "atomic" in request.POST else place()


urlpatterns = [path("checkout/", complete_checkout), path("recs/", include("django_recs.urls"))]
