"""What a list's template receives."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from django_recs.pages.spec import Spec
from django_recs.recommendation import Recommendation

TITLES = {
    "customers_like_you": _("Customers like you bought"),
    "also_bought": _("Often bought together"),
    "similar_products": _("Similar products"),
    "buy_again": _("Buy again"),
    "trending": _("Selling now"),
    "categories": _("Categories to explore"),
}


def list_context(spec: Spec, recommendations: list[Recommendation]) -> dict[str, Any]:
    return {
        "recommendations": recommendations,
        "list_name": spec.name,
        "title": TITLES[spec.name] if spec.title is None else spec.title,
    }
