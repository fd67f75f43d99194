"""Surrounds the class with comments on what it would count, so that a wrong guess shows at once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from django.db import DatabaseError, router

from django_recs.db.bulk import primary
from django_recs.db.guard import savepoint
from django_recs.mirror.lines import Line, counted_lines, read_lines
from django_recs.scaffold.class_source import (
    CLASS_NAME,
    StatusField,
    find_status_field,
    write_class,
)
from django_recs.scaffold.guessing import Guess
from django_recs.shop import Shop, clock, title_of
from django_recs.shop.arguments import load
from django_recs.shop.paths import ModelClass

MAX_STATUSES_SHOWN = 30

PRODUCTS_SHOWN = 3
LINES_SHOWN = 5
# The sample order is the latest among this many lines.
_LINES_READ = 200


def write_module(guess: Guess, others: Sequence[Guess]) -> str:
    status = find_status_field(guess)
    seen: dict[Any, int] = {}
    try:
        with savepoint(router.db_for_write(guess.line_model)):
            seen = status.count_lines(primary(guess.line_model)) if status else {}
            # Asking the printed class itself keeps the figures and the samples true to it.
            namespace: dict[str, Any] = {}
            exec(write_class(guess, status, seen), namespace)
            shop = namespace[CLASS_NAME]()
            notes, meaning = list(_counts(shop, status, seen)), list(describe(shop))
    except DatabaseError as error:
        notes = [f"The lines could not be counted: {' '.join(str(error).split())}"]
        meaning = (
            [f"Products are {guess.product_model._meta.label}."] if guess.product_model else []
        )
    if others:
        labels = _labels(other.line_model for other in others)
        notes.append(f"Other models that look like order lines: {labels}. recs_init takes one.")
    if guess.other_products:
        labels = _labels(guess.other_products)
        notes.append(f"Lines also sell {labels}. Only those of product_model count.")
    notes += ["", *_where_to_save(guess)]
    return f"{_comments(notes)}\n{write_class(guess, status, seen)}\n\n{_comments(meaning)}"


def _where_to_save(guess: Guess) -> Iterator[str]:
    """Suggests a file in one of the project's own apps, and not in an installed package."""
    configs = (model._meta.app_config for model in (guess.line_model, guess.product_model) if model)
    own = (config.name for config in configs if "site-packages" not in Path(config.path).parts)
    app = next(own, "yourproject")
    yield f"Save this as {app.replace('.', '/')}/recs.py, and add to your settings:"
    yield f'RECS = {{"SHOP": "{app}.recs.{CLASS_NAME}"}}'


def _comments(notes: Iterable[str]) -> str:
    return "".join(f"# {note}".rstrip() + "\n" for note in notes)


def _labels(models: Iterable[ModelClass]) -> str:
    return ", ".join(model._meta.label for model in models)


def _counts(shop: Shop, status: StatusField | None, seen: dict[Any, int]) -> Iterator[str]:
    counted, product = counted_lines(shop), shop.schema.product
    count = counted.count()
    if product_key := product.translator():
        # Not grouped by the database, which may take two spellings for one.
        values = counted.order_by().values_list(product.expression(), flat=True).iterator()
        count = sum(lines for value, lines in Counter(values).items() if product_key(value))
    total = primary(shop.schema.line_model).count()
    yield f"This class counts {count:,} of {_lines(total)} as purchases."
    if status is None:
        yield "Orders have no status field."
        return
    yield f"Order statuses ({status.lookup}):{'' if seen else ' none yet.'}"
    counted_statuses = status.count_lines(counted)
    for value, count in list(seen.items())[:MAX_STATUSES_SHOWN]:
        label = status.labels.get(value, str(value))
        meaning = "" if label.lower() == str(value).lower() else f" ({label})"
        verdict = "" if value in counted_statuses else ", not counted"
        yield f"  {value!r}{meaning}: {_lines(count)}{verdict}"
    if len(seen) > MAX_STATUSES_SHOWN:
        yield f"  and {len(seen) - MAX_STATUSES_SHOWN:,} more."
    if not status.not_sold(seen):
        yield "Every status counts. To leave out cancelled orders, override get_lines()."


def _lines(count: int) -> str:
    return f"{count:,} line{'' if count == 1 else 's'}"


def describe(shop: Shop) -> Iterator[str]:
    """Shows sample products and an order. It names no customer, as the text will be saved."""
    schema = shop.schema
    products = schema.without_variants(shop.get_products(None))
    samples = ", ".join(map(_quoted, products[:PRODUCTS_SHOWN]))
    label = schema.product_model._meta.label
    yield f"Products are {label}" + (
        f", such as {samples}." if samples else ". There are none yet."
    )
    latest = read_lines(schema, counted_lines(shop).order_by("-pk")[:_LINES_READ])
    if not latest:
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
