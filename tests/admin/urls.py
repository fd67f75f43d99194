"""The test shop, with pages for a browser."""

from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path

from tests.store import urls

HOME = """{% load recs %}<!doctype html>
{% get_recs "customers_like_you" as own %}
<a id="outside" href="{{ own.0.item.get_absolute_url }}">The same product, in no list</a>
{% recs "customers_like_you" %}
{% recs "trending" defer=True %}
{% get_recs "buy_again" as again %}
<p id="own-markup">
  {% for one in again %}<a href="{{ one.item.get_absolute_url }}?from=home">Buy</a>{% endfor %}
  {% recs_clicks "buy_again" again %}
</p>"""

urlpatterns = [
    *urls.urlpatterns,
    path("", lambda request: HttpResponse(Template(HOME).render(RequestContext(request)))),
    path("products/<int:pk>/", lambda request, pk: HttpResponse("A product")),
]
