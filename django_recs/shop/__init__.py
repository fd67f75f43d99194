"""What a shop says of itself: the class that it writes, and what that class's paths lead to."""

from django_recs.shop.base import Shop, get_shop, title_of

__all__ = ["Shop", "get_shop", "title_of"]
