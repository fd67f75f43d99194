"""``for_customers``."""

from itertools import count, islice

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from django_recs import history, recommend
from django_recs.models import State
from django_recs.serving import beyond_lists
from tests.shopping import customer, product, titles
from tests.store.models import Product

pytestmark = pytest.mark.usefixtures("built")


@pytest.mark.parametrize("has_build", [True, False])
@pytest.mark.parametrize(
    "name", ["customers_like_you", "buy_again", "categories", "recently_viewed"]
)
def test_the_lists_equal_single_calls(recs, rule, monkeypatch, name, has_build):
    monkeypatch.setattr(beyond_lists, "BATCH", 7)
    recs(RESULTS=True, HOLDOUT=0.3)
    if not has_build:
        State.change(manifest="")
    rule("cap", at_most=3)
    rule("pin", product=product("seed1"))
    Product.objects.filter(title="pan3").update(is_active=False)
    for title in ("seed4", "pan0"):
        history.record(customer("cook1"), product(title))
    customer("with no orders")
    customers = User.objects.order_by("pk")
    # A view's weight falls from one second to the next.
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)

    pairs = list(recommend.for_customers(customers, name, limit=5))

    assert pairs == [(one, getattr(recommend, name)(one, limit=5)) for one in customers]
    assert any(found for _, found in pairs)


def test_exclude_may_differ_by_customer_and_other_arguments_last_for_all():
    customers = [customer("cook0"), customer("gardener0")]
    last_week = dict(recommend.for_customers(customers, limit=2))
    within = iter(Product.objects.all())
    for one, found in recommend.for_customers(customers, exclude=last_week.get, within=within):
        assert found
        assert not set(titles(found)) & set(titles(last_week[one]))


def test_a_cart_is_named_as_in_a_single_call():
    cook, cart = customer("cook0"), [product("pan1"), product("seed1")]
    [(_, found)] = recommend.for_customers([cook], "also_bought", product=cart)
    assert titles(found) == titles(recommend.also_bought(product=cart, customer=cook)) != []


def test_the_async_twin_takes_an_async_iterator():
    customers = User.objects.order_by("pk")

    async def mail():
        return [pair async for pair in recommend.afor_customers(customers.aiterator(chunk_size=7))]

    assert async_to_sync(mail)() == list(recommend.for_customers(customers))


def test_queries_go_by_the_batch():
    recommend.trending()
    with CaptureQueriesContext(connection) as queries:
        assert len(list(recommend.for_customers(User.objects.all()))) == 20
    assert sum("SAVEPOINT" not in query["sql"] for query in queries) <= 7


def test_customers_are_read_only_as_they_are_needed():
    taken, cook = count(), customer("cook0")
    endless = (cook for _ in taken)
    assert len(list(islice(recommend.for_customers(endless), 3))) == 3
    assert next(taken) == beyond_lists.BATCH


def test_the_senders_cart_does_not_count(rf):
    request, cook = rf.get("/"), customer("cook0")
    request.session = {"cart": [product("pan0").pk]}
    ((_, found),) = recommend.for_customers([cook], request=request)
    assert found == recommend.customers_like_you(cook)


def test_the_async_twin_gives_the_same():
    async def collect():
        return [pair async for pair in recommend.afor_customers(User.objects.order_by("pk"))]

    assert async_to_sync(collect)() == list(recommend.for_customers(User.objects.order_by("pk")))


def test_a_wrong_name_or_option_is_refused_at_once():
    with pytest.raises(ValueError, match="no list 'weekly'"):
        recommend.for_customers([], "weekly")
    with pytest.raises(ValueError, match="limit"):
        recommend.for_customers([], limit=0)


@pytest.mark.parametrize(("max_age", "is_shown"), [(3600, True), (0, False)])
def test_batches_share_their_products_for_a_while(monkeypatch, max_age, is_shown):
    monkeypatch.setattr(beyond_lists, "BATCH", 1)
    monkeypatch.setattr(beyond_lists, "MAX_AGE", max_age)
    lists = recommend.for_customers([customer("cook0")] * 2)
    assert "pan0" in titles(next(lists)[1])
    Product.objects.filter(title="pan0").update(is_active=False)
    assert ("pan0" in titles(next(lists)[1])) == is_shown


def test_a_related_manager_is_excluded_as_in_a_single_call():
    cook, pans = customer("cook0"), product("pan0").category.product_set
    [(_, found)] = recommend.for_customers([cook], exclude=pans)
    assert found == recommend.customers_like_you(cook, exclude=pans) != []
