"""Customers who are addresses or ids, and guests' addresses."""

import pytest
from django.apps import apps
from django.contrib.auth.models import AnonymousUser

from django_recs import checks, history, recommend
from django_recs.models import Purchase
from django_recs.shop import Shop
from django_recs.shop.arguments import BadArgument
from tests.real_shops import run, synced, titles

by_address = pytest.mark.parametrize("shape", ["mail_order"])
with_plain_customers = pytest.mark.parametrize("shape", ["mail_order", "variations", "tickets"])


def everything_stored():
    ours = apps.get_app_config("django_recs").get_models()
    return repr([list(model.objects.values_list()) for model in ours]).lower()


@by_address
@pytest.mark.parametrize("written", ["zoë@example.com", " ZOË@Example.COM\t"])
def test_an_address_matches_however_it_is_written(till, committed, written):
    with committed():
        till.order(None, "pan", email="ZOË@example.com ")
        till.order(None, "pot", email="\tzoë@EXAMPLE.com")
        till.order(None, "wok", email="zoe@example.com")
        unpaid = till.order(None, "hoe", email=" ZOË@example.com\n")
        unpaid.cancelled = True
        unpaid.save()
    assert set(titles(recommend.buy_again(written))) == {"pan", "pot"}
    assert synced() == "Synced 0 orders; 3 lines count."
    with committed():
        history.forget(written)
        unpaid.cancelled = False
        unpaid.save()
    assert recommend.buy_again(written) == []
    assert titles(recommend.buy_again("zoe@example.com")) == ["wok"]


@by_address
def test_no_address_is_stored(built, till, committed):
    history.record("ann@example.com", till.product("hoe"))
    with committed():
        history.forget("cook0@example.com")
    assert "example.com" not in everything_stored()


@pytest.mark.parametrize("shape", ["tickets"])
def test_an_address_in_any_text_field_is_hashed_and_an_id_keeps_its_case(till, committed):
    with committed():
        for customer, title in (("Bo@example.com", "pan"), ("cus_A", "pot"), ("cus_a", "wok")):
            order = till.order(None, title)
            order.customer_id = customer
            order.save()
    assert "example.com" not in everything_stored()
    assert titles(recommend.buy_again("bo@example.com")) == ["pan"]
    with committed():
        history.forget("cus_A")
    assert (recommend.buy_again("cus_A"), titles(recommend.buy_again("cus_a"))) == ([], ["wok"])


@pytest.mark.parametrize(
    ("shape", "field", "value"),
    [("mail_order", "email", "n/a"), ("variations", "user_id", 0), ("tickets", "customer_id", " ")],
)
def test_a_stand_in_for_nobody_is_a_guest(till, committed, field, value):
    with committed():
        order = till.order("ann", "pan")
        setattr(order, field, value)
        order.save()
    assert Purchase.objects.get().customer == ""
    assert synced() == "Synced 0 orders; 1 lines count."


@with_plain_customers
def test_a_user_is_no_customer_there(till, changed):
    assert recommend.buy_again(AnonymousUser()) == recommend.buy_again("") == []
    with pytest.raises(TypeError, match="not a User"):
        recommend.buy_again(till.user("ann"))
    changed(get_customer=Shop.get_customer)
    (problem,) = checks.check_setup()
    assert problem.id == "django_recs.E006"


@pytest.mark.parametrize(
    ("shape", "given"), [("mail_order", 7), ("mail_order", "ann"), ("variations", "a@example.com")]
)
def test_a_value_of_the_wrong_kind_is_refused(till, given):
    with pytest.raises(BadArgument, match="A customer is a value of order__"):
        recommend.buy_again(given)


@by_address
def test_an_account_with_the_same_address_gets_nothing(filled, till, client):
    client.force_login(till.user("ann"))
    assert client.get("/recs/buy-again/").json()["results"] == []


@pytest.mark.parametrize("shape", ["variations", "generic", "carts"])
def test_a_guest_is_exported_and_forgotten_by_address(till, committed):
    with committed():
        till.order(None, "pan", "pot", email="Guest@example.com")
        till.order(None, "wok", email="other@example.com")
        till.order("ann", "hoe", email="guest@example.com")
    assert len(history.export(" guest@EXAMPLE.com")["purchases"]) == 2
    with committed():
        history.forget("guest@example.com")
    assert synced().endswith("4 lines count.")
    assert history.export("guest@example.com")["purchases"] == []
    assert len(history.export("other@example.com")["purchases"]) == 1
    assert titles(recommend.buy_again(till.customer("ann"))) == ["hoe"]


@by_address
def test_history_follows_an_address_to_a_new_secret_key(filled, till, settings, committed):
    for name in ("ann", "cook0"):
        history.record(till.customer(name), till.product("hoe"), "purchase")
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a new one", [settings.SECRET_KEY]
    with committed():
        history.forget("cook0@example.com")
    assert Purchase.objects.filter(source=Purchase.RECORDED).count() == 1
    run("recs_rebuild", "--full")
    assert set(titles(recommend.buy_again("ann@example.com"))) == {"pan", "hoe"}
    assert recommend.buy_again("cook0@example.com") == []


@pytest.mark.parametrize("shape", ["mail_order", "tickets"])
def test_an_import_takes_the_shops_own_kind_of_customer(till, tmp_path, admin_client):
    orders = tmp_path / "orders.csv"
    orders.write_text(
        "order,customer,email,product,date\n"
        f"1,cus_bo,BO@example.com,{till.product('pan') and till.code('pan')},2020-05-01\n"
    )
    run("recs_import", str(orders))
    bo = till.customer("bo")
    assert titles(recommend.buy_again(bo)) == ["pan"]
    found = admin_client.get("/admin/django_recs/preview/", {"q": bo}).context["found"]
    assert found["customer"] == [(bo, bo)]
    assert admin_client.get("/admin/django_recs/purchase/").status_code == 200
