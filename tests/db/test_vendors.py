"""What must come out the same on every database, although each needs SQL of its own."""

import pytest
from django.db import DatabaseError, connection, transaction
from django.db.models import F, OuterRef, Subquery

from django_recs.db.columns import SEPARATOR, joined_sql, read_columns
from django_recs.db.expressions import Joined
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
