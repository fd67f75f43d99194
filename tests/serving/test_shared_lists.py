"""What a process keeps between requests must never change a list."""

from datetime import timedelta
from itertools import product as combinations
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from django_recs import history, recommend
from tests.shopping import customer, order, product, rebuild, titles, two_tastes
from tests.store.models import Product

pytestmark = pytest.mark.usefixtures("built")


def test_a_kept_ranking_gives_the_lists_of_a_fresh_one():
    two_tastes(size=45)
    rebuild()
    pan, seed = product("pan1"), product("seed1")
    calls = [
        (function, {"product": page, **options})
        for function, page, options in combinations(
            (recommend.also_bought, recommend.similar_products),
            (pan, seed),
            (
                *({"limit": limit} for limit in (1, 10, 50)),
                {"offset": 60},
                {"fill": False},
                {"variety": True},
                {"category": seed.category},
                {"exclude": [product("pan4"), product("seed4")]},
                {"within": [product("pan4"), product("seed4")]},
            ),
        )
    ]
    calls = Random(0).sample(calls * 2, 2 * len(calls))

    kept = [function(**options) for function, options in calls]

    for call in Random(1).sample(range(len(calls)), 12):
        rebuild()  # The same lines give the same build, of which nothing is kept yet.
        function, options = calls[call]
        assert function(**options) == kept[call]


def test_a_kept_ranking_reads_no_rows_but_obeys_rules_and_stock(
    rule, django_assert_max_num_queries
):
    pan = product("pan1")
    first, second, *rest = titles(recommend.also_bought(pan))
    with django_assert_max_num_queries(4) as queries:
        recommend.also_bought(pan)
    assert sum("SAVEPOINT" not in query["sql"] for query in queries) == 2

    rule("block", product=product(first))
    Product.objects.filter(title=second).delete()

    assert titles(recommend.also_bought(pan, limit=8)) == rest


def test_a_new_build_replaces_what_was_kept():
    assert "lid" not in titles(recommend.also_bought(product("pan1")))
    for number in range(10):
        order(f"cook{number}", "pan1", "lid")
    rebuild()

    assert "lid" in titles(recommend.also_bought(product("pan1")))
    assert "lid" in titles(recommend.customers_like_you(None, product("pan1")))


def test_a_kept_list_stops_saying_selling_now(monkeypatch):
    assert {one.reason for one in recommend.trending()} == {"trending"}
    later = timezone.now() + timedelta(days=14)
    monkeypatch.setattr(timezone, "now", lambda: later)

    assert "trending" not in {one.reason for one in recommend.trending()}


def test_nothing_of_a_caller_is_kept(rf):
    before = recommend.customers_like_you(None)
    rebuild()
    history.record(None, product("pan1"), request=(request := rf.get("/")))

    visitors = recommend.customers_like_you(None, request=request)
    recommend.customers_like_you(customer("cook0"))

    assert "because_you_viewed" in {one.reason for one in visitors}
    assert recommend.customers_like_you(None) == before


def test_a_process_does_not_keep_a_large_catalogue_whole():
    wares = Product.objects.bulk_create(Product(title=f"ware{n}") for n in range(10_100))
    rebuild()
    pan = product("pan1")

    def reads_rows():
        with CaptureQueriesContext(connection) as queries:
            assert recommend.also_bought(pan)
        return any("django_recs_similarity" in query["sql"] for query in queries)

    assert (reads_rows(), reads_rows()) == (True, False)
    for start in range(0, len(wares), 25):
        recommend.also_bought(wares[start : start + 25], limit=1)
    assert not reads_rows()  # Its row has made way, but its list is still kept.
    for unknown_category in range(10_000, 13_000):
        recommend.trending(category=unknown_category)
    assert reads_rows()
