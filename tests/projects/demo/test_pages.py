import re

import pytest
from django.urls import reverse
from pytest_django.asserts import assertContains, assertNotContains

from demo_shop.models import Order, Product
from demo_shop.views.browsing import PAGE_SIZE


def lists_on(response):
    """The keys of the products in each list on a page."""
    sections = re.findall(r'<(section|aside) [^>]*id="(\w+)">(.*?)</\1>', response.text, re.DOTALL)
    return {
        name: [int(key) for key in re.findall(r'href="/(?:products|categories)/(\d+)/"', html)]
        for _, name, html in sections
    }


@pytest.mark.parametrize("url", ["/", "/products/", "/cart/", "/orders/", "/customers/"])
def test_an_empty_shop_says_how_to_fill_it(client, db, url):
    assertContains(client.get(url), "demo_fill")


def test_the_home_page_has_a_customers_lists_with_reasons(client, regular):
    client.force_login(regular)
    response = client.get("/")
    lists = lists_on(response)
    assert set(lists) == {"customers_like_you", "buy_again", "categories", "trending"}
    reasons = re.findall(r'class="reason">[^<]+<', response.text)
    assert len(reasons) == sum(map(len, lists.values()))
    assertContains(response, "Products and orders are generated")


def test_a_product_pages_lists_leave_out_the_product(client, regular):
    client.force_login(regular)
    pen = Product.objects.get(sku="PEN-NAVY")
    lists = lists_on(client.get(pen.get_absolute_url()))
    assert set(lists) == {"also_bought", "customers_like_you", "similar_products"}
    assert all(keys and pen.pk not in keys for keys in lists.values())


def test_a_visitors_home_page_shows_no_product_in_two_lists(client, regular):
    lists = lists_on(client.get("/"))
    assert len({*lists["customers_like_you"], *lists["trending"]}) == 12


def test_viewing_products_steers_a_visitors_home_page(client, regular):
    before = lists_on(client.get("/"))["customers_like_you"]
    for product in Product.objects.filter(drawing="tent"):
        client.get(product.get_absolute_url())
    assert lists_on(client.get("/"))["customers_like_you"] != before


def test_a_category_page_has_that_categorys_trends(client, regular):
    category = Product.objects.get(sku="PEN-NAVY").category
    keys = lists_on(client.get(category.get_absolute_url()))["trending"]
    assert {product.category for product in Product.objects.filter(pk__in=keys)} == {category}


def test_the_cart_suggests_what_is_not_in_it(client, regular):
    pen = Product.objects.get(sku="PEN-NAVY")
    response = client.post(reverse("add-to-cart", args=[pen.pk]), {"quantity": 1}, follow=True)
    keys = lists_on(response)["also_bought"]
    assert len(keys) == 6
    assert pen.pk not in keys


def test_rest_gives_the_shops_own_fields(client, regular):
    result = client.get("/recs/trending/").json()["results"][0]
    product = Product.objects.get(pk=result["id"])
    assert (result["title"], result["price"]) == (product.title, str(product.price))


def test_the_schema_describes_the_lists(client, db):
    assert "/recs/customers-like-you/" in client.get("/schema/").json()["paths"]


def test_a_category_is_paged(client, mug):
    Product.objects.bulk_create(
        Product(sku=n, title=f"Bowl {n}", category=mug.category) for n in range(PAGE_SIZE)
    )
    url = mug.category.get_absolute_url()
    first, second = (lists_on(client.get(url, {"page": n}))["products"] for n in (1, 2))
    assert (len(first), len(second), len({*first, *second})) == (PAGE_SIZE, 1, PAGE_SIZE + 1)


def test_search_finds_products_by_title(client, mug, tea):
    assert lists_on(client.get("/products/", {"q": "mug"}))["products"] == [mug.pk]


def test_a_withdrawn_product_is_not_shown(client, mug):
    Product.objects.update(is_active=False)
    assert client.get(mug.get_absolute_url()).status_code == 404
    assertNotContains(client.get("/products/"), "Mug")


def test_a_title_stays_text(client, mug):
    Product.objects.update(title="<i>Mug</i>")
    for url in (mug.get_absolute_url(), "/products/"):
        assertContains(client.get(url), "&lt;i&gt;Mug")
        assertNotContains(client.get(url), "<i>")


def test_the_admin_shows_the_shops_tables(admin_client, mug):
    order = Order.objects.create()
    order.lines.create(product=mug)
    assertContains(admin_client.get("/admin/demo_shop/product/"), "Mug")
    assertContains(admin_client.get(f"/admin/demo_shop/order/{order.pk}/change/"), "Mug")
