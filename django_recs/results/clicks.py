"""Clicks in the shop's pages. A script reports them, so that links stay as the shop wrote them."""

import json
from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.templatetags.static import static
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from django_recs.conf import conf
from django_recs.db.threads import off_the_event_loop
from django_recs.lists import LISTS
from django_recs.results.counting import record_click
from django_recs.serving.caller import customer_of
from django_recs.serving.recommendation import Recommendation
from django_recs.shop import get_shop
from django_recs.shop.arguments import item_key

START = SafeString("<!--recs-->")


@off_the_event_loop
def marker(list_name: str, recommendations: Iterable[Recommendation]) -> SafeString:
    """Follows a list's HTML, and tells the script which link stands for which item."""
    if not (url := _beacon_url()):
        return SafeString()
    items = (recommendation.item for recommendation in recommendations)
    links = {str(link): str(item.pk) for item in items if (link := _link(item))}
    return format_html(
        '<template data-recs-clicks="{}" data-list="{}" data-links="{}"></template>',
        url,
        list_name,
        json.dumps(links),
    )


def marked(html: str, list_name: str, recommendations: Iterable[Recommendation]) -> SafeString:
    """``html`` is a rendered template."""
    end = marker(list_name, recommendations)
    return SafeString(f"{START}{html}{end}" if end else html)


def script(nonce: object) -> SafeString:
    if not _beacon_url():
        return SafeString()
    allowed = format_html(' nonce="{}"', nonce) if nonce else ""
    return format_html(
        '<script src="{}"{} defer></script>', static("django_recs/clicks.js"), allowed
    )


# A cached page can carry no CSRF token, so the browser's own headers vouch for the sender.
@csrf_exempt
@require_POST
def beacon(request: HttpRequest) -> HttpResponse:
    if not conf.results:
        return HttpResponse(status=204)
    if not _is_same_origin(request):
        return HttpResponse(status=403)
    shop, list_name = get_shop(), request.POST.get("list", "")
    if list_name not in LISTS:
        return HttpResponse(status=400)
    product = None
    if list_name != "categories":
        key = item_key(shop.schema.product_model, request.POST.get("id", ""))
        if not key or not (
            product := shop.schema.product_model._base_manager.filter(pk=key).first()
        ):
            return HttpResponse(status=400)
    record_click(customer_of(request), product, list_name)
    return HttpResponse(status=204)


def _is_same_origin(request: HttpRequest) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    return request.headers.get("Origin", "").partition("://")[2] == request.get_host()


def _link(item: Any) -> Any:
    try:
        return item.get_absolute_url() if hasattr(item, "get_absolute_url") else None
    except NoReverseMatch:
        return None


def _beacon_url() -> str | None:
    try:
        return reverse("django_recs:beacon") if conf.results else None
    except NoReverseMatch:
        return None
