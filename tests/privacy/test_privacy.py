import json

import pytest
from django.apps import apps
from django.contrib.auth.models import User

from django_recs import history, recommend
from django_recs.conf import INTEREST_LIFETIME
from django_recs.engine.strategies import STRATEGIES
from django_recs.models import Interest, Purchase, Removal, Similarity
from django_recs.shop import clock
from django_recs.shop.keys import guest_key, unpack
from tests.shopping import customer, order, product, rebuild, titles, two_tastes
from tests.store.models import Category, Order

pytestmark = pytest.mark.django_db


def values_in(data):
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from values_in(value)
    else:
        yield str(data)


def neighbours_in_packed_rows():
    packed = Similarity.objects.values_list("neighbours", flat=True)
    return {key for row in packed for key in unpack(row)}


@pytest.mark.parametrize("strategy", [None, *STRATEGIES])
def test_what_one_customer_bought_looks_unsold_to_another(recs, strategy, committed):
    two_tastes()
    product("unsold", category=Category.objects.create(name="Leftovers"))
    product("secret", category=Category.objects.create(name="Secrets"))
    with committed():
        for _ in range(3):
            order("twin", "pan1", "pan2", secret=9)
        order("me", "pan1", "pan2")
    history.record(customer("cook1"), product("secret"), kind="cart")
    if strategy:
        recs(STRATEGY=strategy)
        rebuild()
    me, pan = customer("me"), product("pan1")
    for found in (
        recommend.customers_like_you(me, limit=100),
        recommend.customers_like_you(None, pan, limit=100),
        recommend.also_bought(pan, limit=100),
        recommend.similar_products(pan, limit=100),
        recommend.trending(limit=100),
        recommend.categories(me),
    ):
        assert found
        shown = {str(one.item): (one.score, one.reason) for one in found}
        assert shown.get("secret") == shown.get("unsold")
        assert shown.get("Secrets") == shown.get("Leftovers")
        assert not any(
            character.isdigit() for r in found if not r.because for character in r.reason_text
        )


@pytest.mark.parametrize(
    "erase", [history.forget, lambda user: user.delete()], ids=["forget", "delete"]
)
def test_an_erased_customer_is_gone_at_once_and_for_good(built, committed, erase):
    leaver = customer("cook3")
    key = str(leaver.pk)
    with committed():
        order("cook3", "pan0", email="leaver@example.com")
    pending = order("cook3", "pan3", email="leaver@example.com")
    Order.objects.filter(pk=pending.pk).update(status="cancelled")
    history.record(leaver, product("seed1"))
    assert "cook3" in titles(recommend.similar_customers(customer("cook0")))

    with committed():
        erase(leaver)
    assert not Purchase.objects.filter(customer=key).exists()
    assert not Interest.objects.exists()
    assert not Similarity.objects.filter(kind="customer", key=key).exists()
    remaining = titles(recommend.similar_customers(customer("cook0")))
    assert "cook3" not in remaining
    assert len(remaining) == 8

    pending.refresh_from_db()
    pending.status = "paid"
    with committed():
        pending.save()
    rebuild()
    assert Purchase.objects.count() == 162
    assert not Purchase.objects.filter(customer=key).exists()
    assert len(set(Purchase.objects.exclude(guest="").values_list("guest"))) == 1
    assert not Purchase.objects.filter(guest=guest_key("leaver@example.com")).exists()
    assert str(customer("cook0").pk) in neighbours_in_packed_rows()
    assert key not in neighbours_in_packed_rows()


def test_a_forgotten_customers_purchases_leave_their_neighbours_sums_at_once(recs, committed):
    recs(STRATEGY="neighbours", NEIGHBOURS=1)
    order("me", "tea")
    order("leaver", tea=100, cups=7)
    order("other", "cups")
    rebuild()
    assert recommend.customers_like_you(customer("me"))[0].score == 7
    with committed():
        history.forget(customer("leaver"))
    (cups,) = recommend.customers_like_you(customer("me"))
    assert cups.score != 7


def test_forgetting_does_not_turn_one_buyer_into_two(built, committed):
    with committed():
        order("leaver", "pan1", "secret")
        order("leaver", "pan1", "secret")
        history.forget(customer("leaver"))
    rebuild()
    found = {str(one.item): one.reason for one in recommend.also_bought(product("pan1"), limit=100)}
    assert (found["pan4"], found["secret"]) == ("bought_together", "suggested")


def test_a_forgotten_customer_starts_afresh_with_their_next_order(built, committed):
    with committed():
        history.forget(customer("cook0"))
        order("cook0", "seed1")
    rebuild()
    assert titles(recommend.buy_again(customer("cook0"))) == ["seed1"]


def test_export_holds_all_that_is_stored_and_names_nobody_else(built):
    cook = customer("cook0")
    # Keys that no product or order has, so that finding one in the export means a leak.
    neighbours = [User.objects.create(pk=90_000 + n, username=f"twin{n}") for n in range(2)]
    for other in neighbours:
        order(other.username, "pan1", "pan2")
    rebuild()
    assert set(neighbours) <= {r.item for r in recommend.similar_customers(cook, limit=20)}
    history.record(cook, product("seed1"), kind="cart")
    held = json.loads(json.dumps(history.export(cook)))
    assert len(held["purchases"]) == 8
    assert held["interests"][0]["kind"] == "cart"
    assert len(held["neighbour_similarities"]) == 11
    assert not {str(other.pk) for other in neighbours} & set(values_in(held))
    history.forget(cook)
    assert not any(value for name, value in history.export(cook).items() if name != "customer")


def test_a_deleted_purchase_is_exported_until_a_build_and_is_nobodys_after_an_erasure(
    built, committed
):
    cook = customer("cook0")
    with committed():
        placed = order("cook0", "seed1")
    held = [{"order": str(placed.pk), "product": str(product("seed1").pk)}]
    with committed():
        placed.delete()
    assert history.export(cook)["deleted_purchases"] == held
    history.forget(cook)
    theirs = Removal.objects.filter(customer=cook.pk)
    assert list(theirs.values_list("order", "product")) == [("", "")]
    rebuild()
    assert not theirs.exists()


def test_a_visitor_cannot_be_forgotten_or_exported():
    order(None, "tea")
    rebuild()
    for action in (history.forget, history.export):
        with pytest.raises(ValueError, match="visitor"):
            action(None)
    assert Purchase.objects.count() == 1


def test_a_guests_address_is_in_none_of_our_tables():
    for _ in range(2):
        order(None, "tea", "jam", email="someone@example.com")
    rebuild()
    assert len(set(Purchase.objects.exclude(guest="").values_list("guest"))) == 1
    for model in apps.get_app_config("django_recs").get_models():
        for row in model.objects.values_list():
            values = [bytes(v) if isinstance(v, memoryview) else v for v in row]
            assert "someone" not in repr(values)


class TestViewsAndCarts:
    def test_nothing_is_recorded_unless_the_shop_asks(self, built, client):
        client.force_login(customer("cook0"))
        client.get("/recs/also-bought/", {"product": product("pan1").pk})
        assert not Interest.objects.exists()

    def test_a_view_steers_but_counts_for_less_than_a_purchase(self, built, committed):
        history.record(customer("browser"), product("seed1"), kind="view")
        first = recommend.customers_like_you(customer("browser"), limit=5)
        assert [title[:4] for title in titles(first)] == ["seed"] * 5
        assert recommend.buy_again(customer("browser")) == []
        with committed():
            history.record(customer("browser"), product("pan1"), kind="purchase")
        mixed = titles(recommend.customers_like_you(customer("browser"), exclude=product("seed1")))
        assert mixed[0].startswith("pan")

    def test_they_expire(self, built):
        for _ in range(3):
            history.record(customer("browser"), product("seed1"))
        assert Interest.objects.update(timestamp=clock.now() - INTEREST_LIFETIME - 1) == 3
        assert recommend.customers_like_you(customer("browser")) == recommend.trending()
        rebuild()
        assert not Interest.objects.exists()

    def test_an_unknown_kind_is_an_error(self):
        with pytest.raises(ValueError, match="not 'like'"):
            history.record(customer("c"), product("tea"), kind="like")
