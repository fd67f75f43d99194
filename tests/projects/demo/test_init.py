from demo_shop.models import Order
from demo_shop.recs import DemoShop
from tests.real_shops import paths, printed_shop


def test_init_prints_the_demos_own_class(mug, tea, customer):
    for status in Order.Status:
        Order.objects.create(user=customer, status=status).lines.create(product=mug)
    tea.is_active = False
    tea.save()
    source, shop = printed_shop()
    assert paths(shop) == paths(DemoShop())
    assert list(shop.get_lines()) == list(DemoShop().get_lines())
    assert list(shop.get_products(None)) == [mug]
    assert "1 of 2 lines" in source
