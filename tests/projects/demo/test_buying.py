import re
from decimal import Decimal

import pytest
from django.contrib.sessions.models import Session
from django.db import DatabaseError
from django.urls import reverse
from pytest_django.asserts import assertContains, assertNotContains

from demo_shop.models import Order, OrderLine, Product
from django_recs.models import Purchase


def add(client, product, quantity=1):
    return client.post(reverse("add-to-cart", args=[product.pk]), {"quantity": quantity})


def seen(client):
    """The hidden fields of "Place order", as a tab that is opened now holds them."""
    html = client.get("/cart/").text.partition('action="/checkout/"')[2]
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', html))


def in_cart(client):
    return {line.product: line.quantity for line in client.get("/cart/").context["lines"]}


def test_adding_a_product_again_raises_its_quantity(client, mug):
    add(client, mug)
    add(client, mug, 2)
    assert in_cart(client) == {mug: 3}


def test_a_quantity_can_be_changed_and_zero_removes_the_line(client, mug, tea):
    add(client, mug)
    add(client, tea)
    client.post(reverse("set-quantity", args=[mug.pk]), {"quantity": 0})
    client.post(reverse("set-quantity", args=[tea.pk]), {"quantity": 5})
    assert in_cart(client) == {tea: 5}


@pytest.mark.parametrize("quantity", ["", "two", 0, -1, 1.5, 100])
def test_a_bad_quantity_gets_a_message(client, mug, quantity):
    assertContains(client.get(add(client, mug, quantity).url), "Choose a whole quantity")
    assert in_cart(client) == {}


def test_a_withdrawn_product_leaves_the_cart_and_cannot_be_added(client, mug):
    add(client, mug)
    mug.is_active = False
    mug.save()
    assert in_cart(client) == {}
    assertContains(client.get(add(client, mug).url), "no longer on sale")
    assert in_cart(client) == {}


def test_checkout_places_the_order_and_empties_the_cart(client, customer, mug, tea):
    client.force_login(customer)
    add(client, mug)
    add(client, tea, 2)
    assertContains(client.post("/checkout/", follow=True), "31.00")
    order = Order.objects.get(user=customer)
    assert {(line.product, line.quantity, line.amount) for line in order.lines.all()} == {
        (mug, 1, Decimal(14)),
        (tea, 2, Decimal(17)),
    }
    assert in_cart(client) == {}


def test_a_checkout_reaches_the_app(client, mug, django_capture_on_commit_callbacks):
    add(client, mug)
    with django_capture_on_commit_callbacks(execute=True):
        client.post("/checkout/")
    assert Purchase.objects.count() == 1


def test_an_empty_cart_places_nothing(client, db):
    assert client.post("/checkout/").url == "/cart/"
    assert not Order.objects.exists()


def test_a_failed_checkout_leaves_no_order_and_keeps_the_cart(client, mug, monkeypatch):
    def fail(*args, **kwargs):
        raise DatabaseError

    add(client, mug)
    monkeypatch.setattr(OrderLine, "save", fail)
    with pytest.raises(DatabaseError):
        client.post("/checkout/")
    assert not Order.objects.exists()
    assert in_cart(client) == {mug: 1}


def test_a_guest_sees_only_their_own_orders(client, mug):
    other = Order.objects.create()
    add(client, mug)
    response = client.post("/checkout/", follow=True)
    assert list(response.context["page"]) == [Order.objects.exclude(pk=other.pk).get(user=None)]


def test_a_customer_does_not_see_a_guests_order(client, customer):
    other = Order.objects.create()
    client.force_login(customer)
    assertNotContains(client.get("/orders/"), str(other))


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_product_that_goes_off_sale_stops_the_checkout_with_a_notice(
    client, mug, tea, is_deleted
):
    add(client, mug)
    add(client, tea)
    mugs = Product.objects.filter(pk=mug.pk)
    mugs.delete() if is_deleted else mugs.update(is_active=False)

    response = client.post("/checkout/", follow=True)

    assertContains(response, "is no longer on sale" if is_deleted else "Mug is no longer on sale")
    assert not Order.objects.exists()
    assertContains(client.post("/checkout/", follow=True), "Thank you")
    assert OrderLine.objects.get().product == tea


def test_a_total_other_than_the_one_shown_stops_the_checkout(client, mug):
    add(client, mug)
    old_tab = seen(client)
    Product.objects.update(price=15)
    assertContains(client.post("/checkout/", old_tab, follow=True), "has changed")
    assertContains(client.post("/checkout/", seen(client), follow=True), "Thank you")


@pytest.mark.parametrize("change", ["product", "customer", "customer with no cart"])
def test_an_old_tab_with_an_equal_total_orders_nothing(client, customer, mug, tea, change):
    Product.objects.update(price=10)
    add(client, mug)
    old_tab = seen(client)
    if change == "product":
        add(client, tea)
        client.post(reverse("set-quantity", args=[mug.pk]), {"quantity": 0})
    else:
        client.post(reverse("switch"), {"customer": customer.pk})
    if change == "customer":
        add(client, mug)

    assertContains(client.post("/checkout/", old_tab, follow=True), "Your cart has changed")
    assert not Order.objects.exists()


def test_a_double_tap_adds_once_and_a_new_page_adds_again(client, mug):
    for _ in range(2):
        token = re.search(r'token" value="(.*?)"', client.get(mug.get_absolute_url()).text)[1]
        for _ in range(2):
            form = {"csrfmiddlewaretoken": token, "quantity": 3}
            client.post(reverse("add-to-cart", args=[mug.pk]), form)
    assert in_cart(client) == {mug: 6}


def test_add_all_takes_the_quantity_and_says_what_it_skipped(client, mug, tea):
    url = reverse("add-together", args=[mug.pk])
    add(client, tea, 2)

    assertContains(client.post(url, {"companions": "9" * 30}, follow=True), "Nothing was added")
    response = client.post(url, {"quantity": 4, "companions": tea.pk}, follow=True)

    assertContains(response, "Tea was in your cart already")
    assert in_cart(client) == {tea: 2, mug: 4}


@pytest.mark.parametrize("at_once", [False, True])
def test_a_double_tap_places_one_order_and_confirms_it(client, mug, at_once):
    add(client, mug)
    form, full = seen(client), Session.objects.get()
    client.post("/checkout/", form)
    if at_once:  # The second request read the session before the first had emptied the cart.
        full.save()

    response = client.post("/checkout/", form, follow=True)

    assertContains(response, f"Thank you. {OrderLine.objects.get().order} is placed", count=1)
    add(client, mug)
    client.post("/checkout/")
    assert Order.objects.count() == 2
