"""What a list's template receives."""

from typing import Any

from django.urls import NoReverseMatch, reverse

from django_recs.pages.headings import heading_of
from django_recs.pages.options import TagOptions
from django_recs.serving.recommendation import Recommendation
from django_recs.shop import get_shop


def list_context(
    options: TagOptions, recommendations: list[Recommendation], *, is_shared: bool = False
) -> dict[str, Any]:
    """The shop's own cards may hold the caller's prices, so shared output has plain links."""
    shop, list_type, title = get_shop(), options.asked.list_type, options.title
    return {
        "recs_card": None if is_shared else shop.card_template,
        "recs_classes": shop.css_classes,
        "recs_holds_categories": list_type.holds_categories,
        "recommendations": recommendations,
        "list_name": list_type.name,
        "title": heading_of(options.asked, recommendations) if title is None else title,
    }


def has_own_cards() -> bool:
    try:
        return get_shop().card_template is not None
    except Exception:
        return False  # Serving the list logs it.


def url_if_included(name: str) -> str | None:
    """None in a project that does not include our URLs."""
    try:
        return reverse(f"django_recs:{name}")
    except NoReverseMatch:
        return None
