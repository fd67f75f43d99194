"""The tags and filters of the shop's pages."""

from decimal import Decimal

from django import template

from demo_shop.models import Category, Product

register = template.Library()

# Each has a class in shop.css.
COLOURS = ("sage", "terracotta", "navy", "mustard", "teal", "coral", "forest", "sky", "plum")


@register.inclusion_tag("demo_shop/picture.html")
def picture(item: Product | Category) -> dict[str, str]:
    """The item's drawing. Loaded items have none, and get a parcel in some colour."""
    colour = item.colour if isinstance(item, Product) else ""
    return {
        "drawing": item.drawing or "parcel",
        "colour": colour or COLOURS[item.pk % len(COLOURS)],
    }


@register.filter
def money(amount: Decimal) -> str:
    """Without a currency sign, which a loaded file does not give."""
    return f"{amount:,.2f}"
