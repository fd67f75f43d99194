"""A product that is newer than the live build."""

import pytest

from django_recs import recommend
from django_recs.models import State
from tests.shopping import customer, product, rebuild, titles, two_tastes
from tests.store.models import Category, Product

KETTLES = {"Steel kettle", "Glass kettle", "Travel kettle"}


@pytest.fixture
def kettles(db):
    two_tastes()
    category = Category.objects.create(name="Kettles")
    for title in sorted(KETTLES):
        product(title, category=category)
    rebuild()
    return category


@pytest.mark.parametrize(
    ("title", "has_category"),
    [("Copper kettle", True), ("Copper kettle", False), ("Samovar", True)],
)
def test_it_is_related_at_once_by_its_words_or_its_category(kettles, title, has_category):
    new = product(title, category=kettles if has_category else None)
    words = "More in Kettles" if title == "Samovar" else f"Similar to {title}"
    for found in (
        recommend.similar_products(new, limit=3),
        recommend.also_bought(new.pk, limit=3),
        recommend.customers_like_you(customer("cook0"), new, limit=3),
    ):
        assert set(titles(found)) == KETTLES
        assert {one.reason_text for one in found} == {words}
    alike = set() if title == "Samovar" else KETTLES
    assert set(titles(recommend.similar_products(new, fill=False))) == alike
    assert recommend.also_bought(new, fill=False) == []


def test_with_no_build_alternatives_come_from_the_category(kettles):
    State.change(manifest="")
    found = recommend.similar_products(product("Steel samovar", category=kettles), limit=3)
    assert (titles(found)[0], set(titles(found))) == ("Steel kettle", KETTLES)


def test_saving_new_products_asks_for_one_rebuild(kettles, committed):
    before = State.load().requested
    with committed():
        product("Steel kettle").save()
    assert State.load().requested == before
    with committed():
        product("Copper kettle")
        product("Tin kettle")
    assert State.load().requested == before + 1


def test_one_that_came_with_no_signal_asks_when_it_is_first_shown(kettles, committed):
    before = State.load().requested
    Product.objects.bulk_create([Product(title="Copper kettle")])
    for key, requests in ((10**6, 0), (product("Copper kettle"), 1), (product("Copper kettle"), 1)):
        with committed():
            recommend.similar_products(key)
        assert State.load().requested == before + requests


def test_a_rare_word_outweighs_common_ones(kettles):
    for number in range(12):
        product(f"Green enamel brooch{number}")
    rebuild()
    found = recommend.similar_products(product("Green enamel kettle"), limit=3)
    assert set(titles(found)) == KETTLES


def test_words_that_no_other_title_has_do_not_hide_the_one_that_is_shared(kettles):
    found = recommend.similar_products(product("Brunnhilde cordless rapid boil kettle"), fill=False)
    assert set(titles(found)) == KETTLES


def test_with_no_build_alike_products_take_turns(db):
    category = Category.objects.create(name="Posters")
    posters = [product(f"Poster no{number}", category=category) for number in range(30)]
    shown = {one.item for page in posters for one in recommend.similar_products(page, limit=4)}
    assert len(shown) > 20
