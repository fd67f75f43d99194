"""A field with ``from_db_value``, such as a hashed id, gives another key than its column holds."""

from uuid import uuid4

import pytest
from django.contrib.auth import get_user_model
from django.db import models

from django_recs import history
from django_recs.mirror.lines import _tidier
from django_recs.models import Purchase
from tests.mirror.test_sync import copies_in, mirrored, sync
from tests.shopping import customer, order, selling
from tests.store.models import Order, OrderLine, Product

pytestmark = pytest.mark.django_db


class PrefixedId(int):
    def __str__(self):
        return f"id_{int(self)}"


def prefixed(value, *context):
    return None if value is None else PrefixedId(str(value).removeprefix("id_"))


@pytest.fixture(params=[Product, Order, OrderLine, get_user_model()])
def shop_with_prefixed_ids(request, monkeypatch):
    field = request.param._meta.pk
    monkeypatch.setattr(field, "from_db_value", prefixed, raising=False)
    monkeypatch.setattr(field, "to_python", prefixed)
    monkeypatch.setattr(field, "get_prep_value", lambda value: value and int(prefixed(value)))
    for number in range(3):
        order(f"c{number}", "tea")
        order(f"patient{number}", "ointment")


def test_with_no_build_orders_count_until_they_are_erased(shop_with_prefixed_ids, committed):
    assert set(selling()) == {"tea", "ointment"}
    with committed():
        for number in range(3):
            history.forget(customer(f"patient{number}"))
    assert selling() == ["tea"]


def test_a_first_sync_stores_the_shops_keys_and_finds_them_equal(shop_with_prefixed_ids):
    Purchase.objects.all().delete()
    assert not copies_in(sync)
    keys = OrderLine.objects.values_list("order", "pk", "order__user", "product")
    stored = {(order, line, buyer, product) for order, line, buyer, _, product, *_ in mirrored()}
    assert stored == {tuple(map(str, row)) for row in keys}
    assert sync().startswith("Synced 0 orders")


def test_a_converted_uuid_is_neither_parsed_nor_copied_as_it_stands():
    field, key = models.UUIDField(), f"id_{uuid4()}"
    field.from_db_value = lambda value, *context: f"id_{value}"
    assert _tidier(field, "default")(key) == key
