from django.contrib import admin
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import include, path


def page(request):
    """Draws the tag that the query names."""
    source = f"{{% load recs %}}{{% recs {request.GET['tag']} %}}"
    return HttpResponse(Template(source).render(RequestContext(request)))


urlpatterns = [
    path("", page),
    path("admin/", admin.site.urls),
    path("recs/", include("django_recs.urls")),
]
