from django.contrib import admin
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import include, path

HOME = '{% load recs %}{% recs "trending" limit=1 %}{% recs "customers_like_you" %}{% recs "buy_again" %}'


def home(request):
    return HttpResponse(Template(HOME).render(RequestContext(request)))


urlpatterns = [
    path("", home),
    path("admin/", admin.site.urls),
    path("recs/", include("django_recs.urls")),
]
