"""What the header and footer of every page need."""

from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from demo_shop.cart import Cart
from demo_shop.models import Category, Source
from django_recs import results

MENU_LENGTH = 8


def shop(request: HttpRequest) -> dict[str, Any]:
    # All lazy, so that the admin and deferred lists do not pay for them.
    return {
        "menu": Category.objects.all()[:MENU_LENGTH],
        "source": SimpleLazyObject(Source.objects.first),
        "is_held_out": lambda: results.is_held_out(request.user),
        "cart_count": lambda: Cart(request).count(),
    }
