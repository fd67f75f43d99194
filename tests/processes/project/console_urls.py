from django.contrib import admin
from django.urls import include, path

from tests.processes.project.views import urlpatterns as shop_urls

urlpatterns = [
    *shop_urls,
    path("admin/", admin.site.urls),
    path("recs/", include("django_recs.urls")),
]
