from django_recs import recommend, results
from django_recs.models import Earning, Rule
from django_recs.results import attribution
from tests.projects.headless.shopping import customer, names, order, product


def test_rules_take_uuid_keys(built, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        Rule.objects.create(action="pin", product=product("shoe4").pk)
        Rule.objects.create(action="cap", category=product("pan0").category.pk, at_most=1)

    found = names(recommend.trending())

    assert found[0] == "shoe4"
    assert sorted(name[:3] for name in found) == ["pan"] + ["sho"] * 6


def test_a_click_earns_an_order_with_uuid_keys(built, settings):
    settings.RECS = {**settings.RECS, "RESULTS": True, "HOLDOUT": 0.1}
    results.record_click(customer("cook0"), product("shoe1"), "trending")
    order(customer("cook0"), "shoe1")

    attribution.run()

    assert Earning.objects.get(list_name="trending").orders == 1
