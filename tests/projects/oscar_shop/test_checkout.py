import pytest
from django.test import Client

from django_recs import recommend
from django_recs.models import Purchase
from tests.projects.oscar_shop.shopping import Order, add_product, customer, product, variant
from tests.real_shops import added_queries, synced, titles

pytestmark = pytest.mark.django_db(transaction=True)


def check_out(*, user=None, email=None):
    """Buys a pan and a size of a shoe, through Oscar's pages."""
    client = Client()
    if user:
        client.force_login(user)
    client.post(f"/basket/add/{product('pan').pk}/", {"quantity": 2})
    client.post(
        f"/basket/add/{product('shoe').pk}/", {"quantity": 1, "child_id": variant("shoe").pk}
    )
    if email:
        client.post("/checkout/", {"username": email, "options": "anonymous"})
    client.get("/checkout/shipping-address/", follow=True)
    response = client.post("/checkout/preview/", {"action": "place_order"})
    assert response.url == "/checkout/thank-you/"


# One test, as emptying Oscar's hundred tables after each takes seconds on a server.
def test_checkouts_are_mirrored_at_once_and_cheaply():
    add_product("pan", "Kitchen")
    add_product("shoe", "Running", children=2)
    buyer = customer("buyer")
    check_out(user=buyer)
    assert set(Purchase.objects.values_list("customer", "product", "quantity")) == {
        (str(buyer.pk), str(product("pan").pk), 2),
        (str(buyer.pk), str(product("shoe").pk), 1),
    }
    assert set(titles(recommend.buy_again(buyer))) == {"pan", "shoe"}

    check_out(email="Guest@example.com")
    check_out(email="guest@example.com")
    guests = Purchase.objects.filter(customer="")
    assert Order.objects.filter(user=None).count() == 2
    (guest,) = set(guests.values_list("guest", flat=True))
    assert len(guest) == 32
    assert synced() == "Synced 0 orders; 6 lines count."

    assert 0 < added_queries(lambda: check_out(user=buyer)) <= 5
