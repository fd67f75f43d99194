from django_recs import recommend, results
from django_recs.admin import searching
from django_recs.models import Earning, Rule
from django_recs.results import attribution
from tests.projects.oscar_shop.shopping import customer, place_order, product, variant


def test_a_block_on_a_top_category_covers_those_under_it(built, django_capture_on_commit_callbacks):
    sport = product("shoe0").categories.model.objects.get(name="Sport")
    with django_capture_on_commit_callbacks(execute=True):
        Rule.objects.create(action="block", category=sport.pk)
        Rule.objects.create(action="cap", at_most=4)
    assert [found.item.title[:3] for found in recommend.trending()] == ["pan"] * 4


def test_a_click_on_a_parent_earns_its_variants_line(built, settings):
    settings.RECS = {**settings.RECS, "RESULTS": True}
    results.record_click(customer("cook0"), product("shoe1"), "trending")
    order = place_order(customer("cook0"), [variant("shoe1"), variant("pan0")])

    attribution.run()

    earned = Earning.objects.get(list_name="trending")
    assert (earned.orders, earned.revenue, earned.currency) == (1, 12, order.currency)


def test_search_offers_parents_and_never_their_variants(built, rf):
    found = searching.search(rf.get("/"), "product", "", 20)
    assert sorted(found.values())[6:] == [f"shoe{n}" for n in range(6)]
