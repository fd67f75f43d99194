"""Walks every address of the console, so that a new page or button is covered without a word."""

import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.urls import reverse

from django_recs.models import Build, Purchase, Rule, Similarity
from tests.shopping import customer, product

BUTTONS = {"rebuild": "overview", "evaluate": "overview", "count": "tally"}


def permissions(**lookups):
    found = Permission.objects.filter(content_type__app_label="django_recs", **lookups)
    return set(found.values_list("codename", flat=True))


def addresses():
    rows = {
        Similarity: Similarity.objects.filter(kind="customer").first(),
        **{model: model.objects.first() for model in (Build, Purchase, Rule)},
    }
    for model in filter(admin.site.is_registered, apps.get_app_config("django_recs").get_models()):
        for pattern in admin.site.get_model_admin(model).get_urls():
            if pattern.name:
                arguments = [rows[model].pk] if pattern.pattern.converters else []
                yield reverse(f"admin:{pattern.name}", args=arguments)


@pytest.fixture(autouse=True)
def _full_console(built, recs, rule):
    recs(RESULTS=True, RUNNER="manual")
    rule("pin", product=product("pan1"))


@pytest.mark.parametrize(("button", "page"), BUTTONS.items())
def test_a_button_is_shown_and_works_only_with_rebuild(staff, button, page):
    url, page = reverse(f"admin:django_recs_{button}"), f"/admin/django_recs/{page}/"

    client = staff(*permissions() - {"rebuild"})
    assert url not in client.get(page).text
    assert client.post(url).status_code == 403
    client = staff("rebuild", "view_tally")
    assert url in client.get(page).text
    assert client.post(url).url == page


def test_no_post_is_accepted_from_staff_who_may_only_view(staff):
    client = staff(*permissions(codename__startswith="view_"))
    answers = {url: client.post(url).status_code for url in addresses()}

    assert reverse("admin:django_recs_count") in answers
    # A redirect is how the admin says that it has acted.
    assert not [url for url, status in answers.items() if status == 302]


def test_staff_with_no_permission_of_ours_get_no_page(staff):
    client = staff("view_user")
    assert {client.get(url).status_code for url in addresses()} <= {302, 403, 405}


def test_no_page_names_a_customer_without_view_purchase(staff):
    queries = [{}, {"q": "cook"}, {"term": "cook"}, {"customer": customer("cook1").pk}]

    def naming_one(client):
        pages = ((url, client.get(url, query)) for url in addresses() for query in queries)
        return {url.split("/")[3] for url, page in pages if re.search(r"cook\d", page.text)}

    assert naming_one(staff(*permissions() - {"view_purchase"})) == set()
    assert naming_one(staff(*permissions())) == {"preview", "purchase", "similarity"}
