"""Markup for counting clicks. A script reports them, so that links stay as the shop wrote them."""

import json
from collections.abc import Iterable
from typing import Any

from django.templatetags.static import static
from django.urls import NoReverseMatch
from django.utils.html import format_html
from django.utils.safestring import SafeString

from django_recs.conf import conf
from django_recs.pages.rendering import url_if_included
from django_recs.serving.recommendation import Recommendation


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
    return SafeString(f"<!--recs-->{html}{end}" if end else html)


def script(nonce: str) -> SafeString:
    if not _beacon_url():
        return SafeString()
    allowed = format_html(' nonce="{}"', nonce) if nonce else ""
    return format_html(
        '<script src="{}"{} defer></script>', static("django_recs/clicks.js"), allowed
    )


def _link(item: Any) -> Any:
    try:
        return item.get_absolute_url() if hasattr(item, "get_absolute_url") else None
    except NoReverseMatch:
        return None


def _beacon_url() -> str | None:
    return url_if_included("beacon") if conf.results else None
