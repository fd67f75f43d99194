import pytest
from django.db import connections

from django_recs import recommend
from django_recs.models import Click, Rule, State, Tally
from django_recs.results import counting
from tests import shopping

pytestmark = pytest.mark.urls("tests.admin.urls")


@pytest.fixture
def visit(live_server, page, client, settings):
    shopping.two_tastes()
    shopping.rebuild()

    def open_as(user, path):
        client.force_login(user)
        name = settings.SESSION_COOKIE_NAME
        cookie = {"name": name, "value": client.cookies[name].value, "url": live_server.url}
        page.context.add_cookies([cookie])
        page.goto(live_server.url + path)

    yield open_as
    connections.close_all()  # Beside Playwright's event loop, Django opens one of its own.


def test_a_merchant_previews_pins_and_rebuilds_by_keyboard(visit, page, admin_user):
    def press(locator):
        with page.expect_navigation():
            locator.press("Enter")

    visit(admin_user, "/admin/django_recs/")
    press(page.get_by_role("link", name="See what is recommended"))
    page.get_by_label("Customer or product").fill("cook0")
    press(page.get_by_label("Customer or product"))
    press(page.get_by_role("link", name="cook0"))
    preview = page.url
    assert "pan" in page.locator("#recs-customers_like_you tbody th").first.inner_text()

    press(page.locator("#nav-sidebar .model-rule .addlink"))
    assert not page.get_by_label("Factor").is_visible()
    page.locator(".field-product .select2-selection").press("Enter")
    page.locator(".select2-search__field").press_sequentially("seed7")
    page.wait_for_function("document.querySelector('.select2-results').innerText == 'seed7'")
    page.keyboard.press("Enter")
    press(page.get_by_role("button", name="Save", exact=True))
    assert Rule.objects.get().product == str(shopping.product("seed7").pk)

    page.goto(preview)
    first = page.locator("#recs-customers_like_you tbody tr").first.inner_text()
    assert "seed7" in first
    assert "Pinned by a rule" in first

    press(page.get_by_role("link", name="Overview"))
    press(page.get_by_role("button", name="Rebuild now"))
    assert State.load().full_requested
    shopping.rebuild()
    page.get_by_text("Up to date").wait_for()


def test_clicks_are_counted_for_the_list_that_holds_the_link(visit, page, recs, live_server):
    recs(RESULTS=True)
    cook = shopping.customer("cook0")
    first = recommend.customers_like_you(cook)[0].item
    for list_element in (".recs-customers_like_you", ".recs-trending", "#own-markup"):
        visit(cook, "/")
        page.locator(".recs-trending").wait_for()
        # Staying on the page lets the test wait for each report.
        page.evaluate("addEventListener('click', (event) => event.preventDefault())")
        page.click("#outside")
        with page.expect_response("**/recs/beacon/"):
            page.locator(f"{list_element} a").first.click()
    counting.flush()

    counts = {row.list_name: row.clicks for row in Tally.objects.all()}
    assert counts == {"customers_like_you": 1, "trending": 1, "buy_again": 1}
    assert Click.objects.get(list_name="customers_like_you").product == str(first.pk)
