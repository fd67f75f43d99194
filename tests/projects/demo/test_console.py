from io import StringIO

from django.contrib.auth.models import User
from django.core.management import call_command

from demo_shop.models import Product, Source
from django_recs.models import Rule, Tally


def fill():
    for command in ("demo_console", "recs_rebuild"):
        call_command(command, stdout=StringIO())


def test_the_generated_shop_fills_its_console_once_and_says_so(regular, admin_client, settings):
    settings.RECS = {**settings.RECS, "HOLDOUT": 0.1}
    fill()
    rules = list(Rule.objects.all())
    fill()

    response = admin_client.get("/admin/django_recs/tally/")
    assert "These results are generated" in response.text
    assert response.context["total"].orders > 0
    assert response.context["measures"]
    assert list(Rule.objects.all()) == rules
    for rule in rules:
        rule.full_clean()


def test_loaded_orders_get_an_evaluation_and_nothing_made_up(regular, admin_client):
    Source.objects.update(is_generated=False)
    fill()

    overview = admin_client.get("/admin/django_recs/overview/")
    assert "<polyline" in overview.text
    assert {"On a product's page", "In the cart"} < {
        one.title for one in overview.context["outcomes"]
    }
    assert not Rule.objects.exists()
    assert not Tally.objects.filter(clicks__gt=0).exists()


def test_a_reason_in_the_preview_names_the_first_product_behind_the_item(regular, admin_client):
    named = 0
    for customer, product in zip(User.objects.all()[:8], Product.objects.all()[::20], strict=False):
        for query in ({"customer": customer.pk}, {"customer": customer.pk, "product": product.pk}):
            lists = admin_client.get("/admin/django_recs/preview/", query).context["lists"]
            for entry in (entry for one in lists for entry in one["entries"]):
                if because := entry.recommendation.because:
                    named += 1
                    assert entry.sources[0][0] == because.title
    assert named > 100
