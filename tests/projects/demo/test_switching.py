import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.urls import reverse
from pytest_django.asserts import assertContains, assertNotContains

SWITCH = "/customers/switch/"
ENTER_ADMIN = "/enter-admin/"


def test_switching_signs_in_as_the_customer(client, customer):
    response = client.post(SWITCH, {"customer": customer.pk}, follow=True)
    assertContains(response, "Welcome back, Customer 0001")


def test_switching_to_nobody_signs_out(client, customer):
    client.force_login(customer)
    client.post(SWITCH)
    assert get_user(client).is_anonymous


def test_switching_leaves_the_cart_behind(client, customer, mug):
    client.post(reverse("add-to-cart", args=[mug.pk]), {"quantity": 1})
    client.post(SWITCH, {"customer": customer.pk})
    assertContains(client.get("/cart/"), "Your cart is empty")


@pytest.mark.parametrize("role", ["is_staff", "is_superuser"])
def test_switching_never_signs_in_as_staff(client, customer, role):
    setattr(customer, role, True)
    customer.save()
    response = client.post(SWITCH, {"customer": customer.pk}, follow=True)
    assertContains(response, "There is no such customer")
    assertNotContains(response, "Customer 0001")
    assert get_user(client).is_anonymous


@pytest.mark.parametrize("url", [SWITCH, ENTER_ADMIN])
def test_signing_in_needs_a_post_from_this_computer(client, customer, url):
    data = {"customer": customer.pk}
    assert client.get(url, data).status_code == 405
    assert client.post(url, data, REMOTE_ADDR="192.0.2.1").status_code == 403
    assert get_user(client).is_anonymous


def test_customers_can_be_found_by_taste(client, customer):
    assertContains(client.get("/customers/", {"q": "garden"}), "Customer 0001")
    assertNotContains(client.get("/customers/", {"q": "coffee"}), "Customer 0001")


def test_the_admins_login_page_offers_the_way_in(client, db):
    assertContains(client.get("/admin/", follow=True), ENTER_ADMIN)


def test_entering_the_admin_can_lead_to_the_apps_pages(client, db):
    response = client.post(ENTER_ADMIN, {"next": "/admin/django_recs/"}, follow=True)
    assert response.status_code == 200
    assert response.request["PATH_INFO"].startswith("/admin/django_recs/")


@pytest.mark.parametrize("target", ["", "nonsense", "//example.com/", "https://example.com/"])
def test_entering_the_admin_never_leads_off_the_site(client, db, target):
    assert client.post(ENTER_ADMIN, {"next": target}).url == "/admin/"


@pytest.mark.parametrize("first", [SWITCH, ENTER_ADMIN])
def test_a_form_reached_with_back_still_works_after_signing_in(customer, mug, first):
    browser = Client(enforce_csrf_checks=True)
    token = str(browser.get("/customers/").context["csrf_token"])
    form = {"customer": customer.pk, "quantity": 1, "csrfmiddlewaretoken": token}

    browser.post(first, form)

    assertContains(browser.post(SWITCH, form, follow=True), "Welcome back, Customer 0001")
    assert browser.post(reverse("add-to-cart", args=[mug.pk]), form).url == "/cart/"
