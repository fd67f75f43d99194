"""What a Shop class means, in the shop's own data, so that a wrong guess shows at a glance."""

from collections.abc import Iterator
from typing import Any

from django_recs.mirror.lines import Line, counted_lines, read_lines
from django_recs.shop import Shop, clock, title_of
from django_recs.shop.titles import load

PRODUCTS_SHOWN = 3
LINES_SHOWN = 5
# The sample order is the latest among this many lines.
_LINES_READ = 200


def describe(shop: Shop) -> Iterator[str]:
    """It names no customer, as the text is saved with the class."""
    schema = shop.schema
    products = schema.without_variants(shop.get_products(None))
    samples = ", ".join(map(_quoted, products[:PRODUCTS_SHOWN]))
    label = schema.product_model._meta.label
    yield f"Products are {label}" + (
        f", such as {samples}." if samples else ". There are none yet."
    )
    if not (latest := read_lines(schema, counted_lines(shop).order_by("-pk")[:_LINES_READ])):
        yield "No order counts yet."
        return
    lines = [line for line in reversed(latest) if line.order == latest[0].order]
    date = clock.to_datetime(lines[0].timestamp).date()
    yield f"A sample order: {lines[0].order!r}, placed on {date} by {_buyer(shop, lines[0])}."
    found = load(schema.product_model, [line.product for line in lines])
    for line in lines[:LINES_SHOWN]:
        yield f"  {line.quantity:g} x {_quoted(found.get(line.product, line.product))}"
    if len(lines) > LINES_SHOWN:
        yield "  and more."


def _buyer(shop: Shop, line: Line) -> str:
    if not line.customer:
        return "a guest"
    path = shop.schema.customer
    return f"a customer ({path.model._meta.label if path.model else path.lookup})"


def _quoted(item: Any) -> str:
    # As a literal, so that no title can break out of a comment.
    return repr(title_of(item)[:60])
