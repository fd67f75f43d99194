from django.apps import apps
from django.urls import include, path

urlpatterns = [
    path("i18n/", include("django.conf.urls.i18n")),
    path("recs/", include("django_recs.urls")),
    path("", include(apps.get_app_config("oscar").urls[0])),
]
