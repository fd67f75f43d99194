from django.urls import path

from django_recs.api.lazy import LazyView
from django_recs.pages.views import fragment
from django_recs.results.clicks import beacon

app_name = "django_recs"

urlpatterns = [
    path("customers-like-you/", LazyView("CustomersLikeYou"), name="customers_like_you"),
    path("also-bought/", LazyView("AlsoBought"), name="also_bought"),
    path("similar-products/", LazyView("SimilarProducts"), name="similar_products"),
    path("buy-again/", LazyView("BuyAgain"), name="buy_again"),
    path("trending/", LazyView("Trending"), name="trending"),
    path("categories/", LazyView("Categories"), name="categories"),
    path("events/", LazyView("Events"), name="events"),
    path("clicks/", LazyView("Clicks"), name="clicks"),
    path("beacon/", beacon, name="beacon"),
    path("fragment/", fragment, name="fragment"),
]
