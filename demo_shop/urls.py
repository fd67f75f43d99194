from django.contrib import admin
from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from demo_shop.views import browsing, buying, mailing, switching

urlpatterns = [
    path("", browsing.home, name="home"),
    path("products/", browsing.products, name="products"),
    path("products/<int:pk>/", browsing.product, name="product"),
    path("categories/<int:pk>/", browsing.products, name="category"),
    path("cart/", buying.cart, name="cart"),
    path("cart/add/<int:pk>/", buying.add_to_cart, name="add-to-cart"),
    path("cart/add-together/<int:pk>/", buying.add_together, name="add-together"),
    path("cart/set/<int:pk>/", buying.set_quantity, name="set-quantity"),
    path("checkout/", buying.checkout, name="checkout"),
    path("orders/", buying.orders, name="orders"),
    path("mail/", mailing.preview, name="mail"),
    path("customers/", switching.customers, name="customers"),
    path("customers/switch/", switching.switch, name="switch"),
    path("enter-admin/", switching.enter_admin, name="enter-admin"),
    path("admin/", admin.site.urls),
    path("recs/", include("django_recs.urls")),
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
]
