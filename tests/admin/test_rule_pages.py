import re
from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from django_recs import recommend
from django_recs.models import Rule
from tests.shopping import order, product, rebuild, titles
from tests.store.models import Category, Product

RULES = "/admin/django_recs/rule/"
WEEK = timedelta(days=7)


@pytest.fixture
def obstacle(built, admin_client):
    def read(saved):
        response = admin_client.get(RULES)
        (row,) = [row for row in response.context["cl"].result_list if row == saved]
        assert row.obstacle in response.text
        return row.obstacle

    return read


@pytest.mark.parametrize("action", ["pin", "boost"])
def test_a_rule_for_a_hidden_or_deleted_product_says_so(obstacle, rule, admin_client, action):
    saved = rule(action, product=product("wok"))
    assert obstacle(saved) == ""
    Product.objects.filter(title="wok").update(is_active=False)
    assert "hides" in obstacle(saved)
    product("wok").delete()
    assert "deleted" in obstacle(saved)
    assert "icon-yes" not in admin_client.get(RULES).text


def test_a_pin_is_idle_only_if_it_is_blocked_wherever_it_applies(obstacle, rule):
    pan, page = product("pan1"), product("pan2")
    everywhere = rule("pin", product=pan)
    on_a_page = rule("pin", product=pan, page_product=page)
    in_trending = rule("pin", product=pan, list_name="trending")

    def idle():
        return ["blocks" in obstacle(one) for one in (everywhere, on_a_page, in_trending)]

    rule("block", product=pan, ends_at=timezone.now() - WEEK)
    assert idle() == [False, False, False]
    rule("block", product=pan, list_name="trending")
    assert idle() == [False, False, True]
    rule("block", product=pan, page_product=page)
    assert idle() == [False, True, True]
    block = rule("block", category=pan.category)
    assert idle() == [True, True, True]
    assert obstacle(block) == ""
    assert "blocks" in obstacle(rule("boost", category=pan.category))


def test_other_reasons_why_a_rule_does_nothing(obstacle, rule):
    pan, now = product("pan1"), timezone.now()
    for words, saved in {
        "not started": rule("pin", product=pan, starts_at=now + WEEK),
        "ended": rule("pin", product=pan, ends_at=now - WEEK),
        "its own page": rule("pin", product=pan, page_product=pan),
        "its page has been deleted": rule("pin", product=pan, page_product=404),
        "category has been deleted": rule("cap", category=404),
        "no product of this": rule("pin", category=Category.objects.create(name="Empty")),
        "factor of 1": rule("boost", product=pan, factor=1),
    }.items():
        assert words in obstacle(saved)
    assert obstacle(rule("cap")) == obstacle(rule("boost", category=pan.category)) == ""


def test_a_rule_with_no_note_is_called_by_what_it_does(built, admin_client):
    data = {"action": "block", "product": product("pan1").pk}
    assert "Block pan1</a>” was added" in admin_client.post(RULES + "add/", data, follow=True).text
    assert (
        str(Rule(action="pin", category=product("pan1").category_id)) == "Pin the category Kitchen"
    )
    assert str(Rule(action="cap", at_most=3)) == "At most 3 from each category"


def test_a_date_with_no_time_means_that_whole_day(built, admin_client):
    data = {"action": "pin", "product": product("pan1").pk}
    admin_client.post(
        RULES + "add/", {**data, "starts_at_0": "2030-07-01", "ends_at_0": "2030-07-01"}
    )
    refused = admin_client.post(RULES + "add/", {**data, "starts_at_1": "09:00"})

    saved, start = Rule.objects.get(), timezone.make_aware(datetime(2030, 7, 1))
    assert (saved.starts_at, saved.ends_at) == (start, start + timedelta(seconds=86_399))
    assert "Enter a valid date" in refused.text


def test_a_ride_along_is_listed_and_only_a_pin_shows_it(obstacle, rule, admin_client):
    overview = "/admin/django_recs/overview/"
    assert "Never recommended" not in admin_client.get(overview).text
    for number in range(10):
        order(f"cook{number}", f"pan{number}", "Tip")
    rebuild()

    listed = admin_client.get(overview).text.partition("Never recommended")[2]
    assert re.findall(r'<th scope="row">(.*?)<', listed) == ["Tip"]
    assert "a pin overrides this" in listed
    assert "only a pin" in obstacle(rule("boost", product=product("Tip"), factor=100))
    assert "Tip" not in titles(recommend.trending())
    assert obstacle(rule("pin", product=product("Tip"))) == ""
    assert titles(recommend.trending())[0] == "Tip"


@pytest.mark.parametrize("hook", ["get_products", "get_subcategories"])
def test_rules_stay_editable_while_the_shops_hooks_fail(
    obstacle, rule, monkeypatch, logged_errors, hook
):
    saved = rule("pin", category=product("pan1").category)
    monkeypatch.setattr(f"tests.store.recs.Store.{hook}", lambda shop, argument: 1 / 0)
    assert "could not tell" in obstacle(saved)
