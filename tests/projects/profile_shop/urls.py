from django.contrib import admin
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import include, path

HOME = '{% load recs %}{% recs "customers_like_you" limit=1 %}{% recs "buy_again" limit=1 %}'
HOME += '{% recs "trending" %}'


def home(request):
    return HttpResponse(Template(HOME).render(RequestContext(request)))


urlpatterns = [
    path("", home),
    path("admin/", admin.site.urls),
    path("recs/", include("django_recs.urls")),
]
