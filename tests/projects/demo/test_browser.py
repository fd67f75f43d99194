from demo_shop.models import Product


def test_buying_a_recommended_product_changes_the_list(live_server, regular, page):
    titles = page.locator("#customers_like_you h3")
    page.goto(live_server.url)
    for_a_visitor = titles.all_inner_texts()

    page.get_by_role("link", name="Shop as a customer").click()
    page.get_by_label("Search customers").fill(regular.profile.name)
    page.keyboard.press("Enter")
    page.wait_for_url("**/customers/?q=*")
    page.get_by_role("button", name=regular.profile.name).click()
    page.get_by_role("heading", name="Welcome back").wait_for()
    page.wait_for_load_state()
    before = titles.all_inner_texts()
    assert before != for_a_visitor

    titles.first.click()
    page.get_by_role("button", name="Add to cart").click()
    page.get_by_role("button", name="Place order").click()
    page.get_by_text("Thank you").wait_for()
    assert regular.orders.latest("pk").lines.get().product.title == before[0]

    # This page's list is deferred: it arrives after the page has loaded.
    titles.last.wait_for()
    after = titles.all_inner_texts()
    assert len(after) == len(before)
    assert before[0] not in after


def test_every_page_fits_a_narrow_phone(live_server, regular, page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(live_server.url + Product.objects.first().get_absolute_url())
    page.get_by_label("Quantity").fill("12")
    page.get_by_role("button", name="Add to cart").click()

    for text in ("12", "Remove"):
        assert page.locator(".cart").get_by_text(text, exact=True).bounding_box()["height"] < 30
    for path in ("/cart/", "/", "/customers/", "/products/", "/orders/", "/mail/"):
        page.goto(live_server.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
