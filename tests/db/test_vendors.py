"""What must come out the same on every database, although each needs SQL of its own."""

from collections import Counter

import pytest
from django.db import DatabaseError, connection, transaction
from django.db.models import F, OuterRef, Subquery
from django.db.models.expressions import RawSQL
from django.db.models.functions import Repeat

from django_recs.db.columns import SEPARATOR, Joined, joined_sql, read_columns
from django_recs.db.guard import lock_timeout, read_promptly
from django_recs.models import Purchase
from tests.store.models import Category, Product

pytestmark = [pytest.mark.django_db, pytest.mark.vendor]


def test_joined_values_are_never_cut_short():
    titles = {f"{number:0>100}" for number in range(200)}
    category = Category.objects.create(name="All")
    Product.objects.bulk_create(Product(title=title, category=category) for title in titles)
    own = Product.objects.filter(category=OuterRef("pk")).values(joined=Joined("title"))
    sql = f"SELECT {joined_sql(connection.vendor, 'title')} FROM store_product"

    for joined in (
        read_columns(Product.objects.all(), title=F("title"))[1]["title"],
        Category.objects.annotate(titles=Subquery(own)).get().titles,
        read_promptly("default", "store_product", sql, [])[0][0],
    ):
        assert set(joined.split(SEPARATOR)) == titles


@pytest.fixture
def packet():
    """The most bytes that MySQL or MariaDB joins."""
    if connection.vendor != "mysql":
        pytest.skip("It is about MySQL and MariaDB.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@max_allowed_packet")
        return cursor.fetchone()[0]


def test_a_column_that_is_larger_than_a_packet_is_read_whole(packet):
    Product.objects.bulk_create(Product(title=title) for title in "abc")

    count, texts = read_columns(Product.objects.all(), long=Repeat("title", packet // 2))

    assert count == 3
    assert sorted(map(Counter, texts["long"].split(SEPARATOR)), key=list) == [
        {title: packet // 2} for title in "abc"
    ]


def test_a_request_fails_rather_than_use_values_that_were_cut_short(packet):
    category = Category.objects.create(name="All")
    Product.objects.bulk_create(Product(title=title, category=category) for title in "abc")
    # Only the last value is cut, so the number of values is still right.
    long = f"REPEAT(title, {packet // 3 + 1})"
    own = Product.objects.filter(category=OuterRef("pk")).values(joined=Joined(RawSQL(long, [])))

    # MySQL's limit on a read's time may come first.
    with pytest.raises(DatabaseError, match=r"more than 1 row|execution time"):
        read_promptly("default", "", f"SELECT {joined_sql('mysql', long)} FROM store_product", [])
    with pytest.raises(DatabaseError, match="more than 1 row"):
        Category.objects.annotate(titles=Subquery(own)).get()


def test_keys_that_differ_in_case_accents_or_trailing_spaces_are_different():
    keys = ["ab", "AB", "ab ", "áb"]
    for key in keys:
        Purchase.objects.create(order="1", line=key, product=key, timestamp=0)

    assert [Purchase.objects.get(product=key).line for key in keys] == keys


@pytest.mark.skipif(connection.vendor != "mysql", reason="It is about MySQL and MariaDB.")
def test_the_shops_own_lock_waits_are_put_back_after_a_failed_write():
    def waits():
        with connection.cursor() as cursor:
            cursor.execute("SELECT @@lock_wait_timeout, @@innodb_lock_wait_timeout")
            return cursor.fetchone()

    usual, taken = waits(), Category.objects.create(name="Taken")

    with pytest.raises(DatabaseError), transaction.atomic(), lock_timeout("default"):
        Category.objects.create(pk=taken.pk)

    assert waits() == usual != (1, 1)
