"""Orders that hold their lines in a many-to-many relation."""

from uuid import uuid4

import pytest

from django_recs import history, recommend
from django_recs.models import Purchase
from tests.projects.shapes.carts.models import Packing, Parcel
from tests.real_shops import synced, titles

in_carts = pytest.mark.parametrize("shape", ["carts"])


@pytest.fixture
def after(till, committed):
    """What Ann has bought once an action is committed. A full comparison must agree."""

    def bought(action):
        with committed():
            action()
        found = sorted(titles(recommend.buy_again(till.customer("ann"))))
        assert synced().startswith("Synced 0 orders")
        return found

    return bought


@in_carts
def test_the_relation_is_followed_from_both_sides(till, after):
    order, pan, pot = till.order("ann"), till.line("pan"), till.line("pot")
    assert after(lambda: order.items.add(pan)) == ["pan"]
    assert after(lambda: pot.order_set.add(order)) == ["pan", "pot"]
    assert after(lambda: order.items.remove(pan.pk)) == ["pot"]
    assert after(pot.order_set.clear) == []
    assert after(lambda: order.items.set([pan, pot])) == ["pan", "pot"]
    assert after(lambda: pot.order_set.set([till.order("bo")])) == ["pan"]
    pan.item = till.product("wok")
    assert after(pan.save) == ["wok"]
    assert after(order.items.clear) == []
    assert after(lambda: order.items.add(pan)) == ["wok"]
    assert after(pan.delete) == []


@in_carts
def test_a_cart_counts_once_it_is_ordered(till, after):
    order = till.order("ann")
    order.ordered = False
    order.save()
    assert after(lambda: order.items.add(till.line("pan"))) == []
    order.ordered = True
    assert after(order.save) == ["pan"]


@in_carts
def test_a_line_in_two_orders_breaks_nothing_and_mixes_nobody_up(till, after, committed):
    pan = till.line("pan")
    assert after(lambda: pan.order_set.add(till.order("ann"), till.order("bo", "hoe"))) == ["pan"]
    with committed():
        history.forget(till.customer("bo"))
    assert synced().endswith("3 lines count.")
    assert after(pan.save) == ["pan"]


@in_carts
def test_rows_of_the_relations_own_model_are_followed(till, changed, after):
    changed(
        order_field="parcels",
        customer_field="parcels__buyer",
        date_field="parcels__packed",
        guest_field=None,
        get_lines=lambda shop: shop.schema.line_model.objects.all(),
    )
    parcel = Parcel.objects.create(buyer=uuid4())
    till.customer = lambda name: parcel.buyer.hex.upper()
    assert after(lambda: parcel.items.add(till.line("pan"))) == ["pan"]
    row = Packing(parcel=parcel, item=till.line("pot"))
    assert after(row.save) == ["pan", "pot"]
    assert after(row.delete) == ["pan"]
    assert after(lambda: till.line("wok").parcels.add(parcel)) == ["pan", "wok"]
    assert after(lambda: history.forget(parcel.buyer) or synced()) == []


@pytest.mark.parametrize("shape", ["menus"])
def test_a_relation_straight_to_products_is_followed(till, after):
    order, pan, pot = till.order("ann"), till.product("pan"), till.product("pot")
    assert after(lambda: order.products.add(pan, pot)) == ["pan", "pot"]
    assert after(lambda: pan.order_set.remove(order)) == ["pot"]
    assert after(order.products.clear) == []
    assert not Purchase.objects.exists()
