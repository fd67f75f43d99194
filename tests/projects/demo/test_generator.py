from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import pytest
from django.contrib.staticfiles import finders

from demo_shop.sources.generated import generate

NOW = datetime(2025, 9, 15, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def contents():
    return generate(seed=1, now=NOW)


def test_a_seed_gives_the_same_shop_every_time(contents):
    assert generate(seed=1, now=NOW) == contents


def test_another_seed_gives_other_orders(contents):
    assert generate(seed=2, now=NOW).lines != contents.lines


def test_orders_span_the_year_up_to_now(contents):
    dates = [line.placed_at for line in contents.lines]
    assert timedelta(0) < NOW - max(dates) < timedelta(days=1)
    assert timedelta(days=360) < NOW - min(dates) <= timedelta(days=365)


def test_every_product_has_its_own_sku_and_title(contents):
    assert len({product.sku for product in contents.products}) == len(contents.products)
    assert len({product.title for product in contents.products}) == len(contents.products)


def test_every_picture_can_be_drawn(contents):
    drawings = {
        g.get("id") for g in ElementTree.parse(finders.find("demo_shop/drawings.svg")).iter()
    }
    styles = Path(finders.find("demo_shop/shop.css")).read_text()
    assert {product.drawing for product in contents.products} <= drawings
    assert set(contents.category_drawings.values()) <= drawings
    assert all(f".{product.colour} {{" in styles for product in contents.products)


def test_gardeners_buy_mostly_for_the_garden(contents):
    categories = {product.sku: product.category for product in contents.products}
    bought = Counter(
        categories[line.sku]
        for line in contents.lines
        if contents.tastes.get(line.customer, "").startswith("Likes gardening")
    )
    assert bought["Garden"] > bought.total() / 3


def test_ink_goes_with_pens(contents):
    baskets = defaultdict(set)
    for line in contents.lines:
        baskets[line.order].add(line.sku.split("-")[0])
    with_pen = [basket for basket in baskets.values() if "PEN" in basket]
    assert sum("INK" in basket for basket in with_pen) > len(with_pen) / 3


def test_coffee_is_reordered_every_few_weeks(contents):
    dates = defaultdict(list)
    for line in contents.lines:
        if line.customer and line.sku.startswith("BEANS-"):
            dates[line.customer, line.sku].append(line.placed_at)
    gaps = [(later - earlier).days for each in dates.values() for earlier, later in pairwise(each)]
    assert 18 <= median(gaps) <= 32


def test_baubles_sell_in_winter(contents):
    months = Counter(x.placed_at.month for x in contents.lines if x.sku.startswith("BAUBLE-"))
    assert months[11] + months[12] + months[1] > 0.7 * months.total()
