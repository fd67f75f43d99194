"""What a list's template receives."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from django_recs.pages.spec import TagOptions
from django_recs.serving.recommendation import Recommendation
from django_recs.shop import get_shop

TITLES = {
    "customers_like_you": _("Customers like you bought"),
    "also_bought": _("Often bought together"),
    "similar_products": _("Similar products"),
    "buy_again": _("Buy again"),
    "trending": _("Selling now"),
    "categories": _("Categories to explore"),
}


def has_own_cards() -> bool:
    try:
        return get_shop().card_template is not None
    except Exception:
        return False  # Serving the list logs it.


def list_context(
    spec: TagOptions, recommendations: list[Recommendation], *, is_cached: bool = False
) -> dict[str, Any]:
    shop = get_shop()
    return {
        "recs_card": None if is_cached else shop.card_template,
        "recs_classes": shop.css_classes,
        "recommendations": recommendations,
        "list_name": spec.name,
        "title": TITLES[spec.name] if spec.title is None else spec.title,
    }
