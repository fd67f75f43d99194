"""Surrounds the class with comments on what it would count, so that a wrong guess shows at once."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from django.db import DatabaseError, router

from django_recs.db.bulk import primary
from django_recs.db.guard import savepoint
from django_recs.mirror.lines import counted_lines, read_lines
from django_recs.scaffold.class_source import CLASS_NAME, find_statuses, is_oscar, write_class
from django_recs.scaffold.field_names import mentions
from django_recs.scaffold.guessing import Guess, count_by
from django_recs.shop import Shop, clock, title_of
from django_recs.shop.arguments import load

MAX_STATUSES_SHOWN = 30
PRODUCTS_SHOWN = 3

# What is asked if the class lacks that name.
QUESTIONS = {
    "product_field": "Which path leads to the product? A SKU or a generic key needs product_model.",
    "customer_field": "Which path leads to the customer, or to their e-mail address or id?",
    "date_field": "Which path leads to the date of the order?",
    "guest_field": "If guests can order, which path leads to their e-mail address?",
    "price_field": "Which path leads from a product to its price?",
    "image_field": "Which path leads from a product to its picture?",
    "added_field": "Which path leads from a product to the date when it was added?",
    "get_url": "Where is a product's page? Until this method says, cards have no link.",
    "format_price": "Which currency are prices in? Until this method says, they are bare numbers.",
}
# So is each field that the class does not use, if its name has one of these words.
_OF_SALES = ("paid", "status", "ordered", "complete", "completed", "cancelled", "refunded")
_OF_SUPPLY = ("stock", "inventory", "quantity", "available", "availability", "backorder", "sold")
_OF_DISPLAY = ("status", "active", "publish", "published", "draft", "approved", "expiry", "hidden")


def write_module(guess: Guess, others: Sequence[Guess]) -> str:
    source, meaning = write_class(guess), []
    try:
        with savepoint(router.db_for_write(guess.line_model)):
            # Asking the printed class itself keeps the figures and the samples true to it.
            namespace: dict[str, Any] = {}
            exec(source, namespace)
            shop = namespace[CLASS_NAME]()
            notes, meaning = list(_counts(shop, guess)), list(_samples(shop))
    except DatabaseError as error:
        notes = [f"The lines could not be counted: {' '.join(str(error).split())}"]
    if others:
        labels = ", ".join(other.line_model._meta.label for other in others)
        notes.append(f"Other models that look like order lines: {labels}. recs_init takes one.")
    if not is_oscar(guess):
        notes += ["", "Questions:", *(f"  {one}" for one in _questions(guess, source))]
    notes += ["", *_where_to_save(guess)]
    return f"{_comments(notes)}\n{source}\n\n{_comments(meaning)}"


def _questions(guess: Guess, source: str) -> Iterator[str]:
    known, product = set(re.findall(r"\w+", source)), guess.product_model
    if hasattr(product, "get_absolute_url"):
        known.add("get_url")
    yield from (f"{name}: {question}" for name, question in QUESTIONS.items() if name not in known)
    if "product_model" in known:
        yield "product_model: Do lines sell anything else? Only those of this model count."
    for model, signs, question in (
        (guess.order_model, _OF_SALES, "which orders are sales? Filter by it in get_lines."),
        (product, _OF_SUPPLY + _OF_DISPLAY, "what is for sale? Filter by it in get_products."),
        (product, ("price", "discount"), "what shoppers pay? Use it in get_price."),
    ):
        start = "" if model is product else guess.to_order
        for field in model._meta.concrete_fields:
            is_used = re.search(rf'[("]{start}{field.name}(__|=|")', source)
            if mentions(field.name, signs) and not is_used:
                yield f"{model.__name__}.{field.name}: Does it tell {question}"


def _where_to_save(guess: Guess) -> Iterator[str]:
    """Suggests a file in one of the project's own apps, and not in an installed package."""
    configs = (model._meta.app_config for model in (guess.line_model, guess.product_model) if model)
    own = (config.name for config in configs if "site-packages" not in Path(config.path).parts)
    app = next(own, "yourproject")
    yield f"Save this as {app.replace('.', '/')}/recs.py, and add to your settings:"
    yield f'RECS = {{"SHOP": "{app}.recs.{CLASS_NAME}"}}'


def _comments(notes: Iterable[str]) -> str:
    return "".join(f"# {note}".rstrip() + "\n" for note in notes)


def _counts(shop: Shop, guess: Guess) -> Iterator[str]:
    counted, product = counted_lines(shop), shop.schema.product
    count = counted.count()
    if product_key := product.translator():
        # Not grouped by the database, which may take two spellings for one.
        values = counted.order_by().values_list(product.expression(), flat=True).iterator()
        count = sum(lines for value, lines in Counter(values).items() if product_key(value))
    total = primary(shop.schema.line_model).count()
    yield f"This class counts {count:,} of {_lines(total)} as purchases."
    for name, labels in find_statuses(guess.order_model):
        lookup = guess.to_order + name
        seen, kept = count_by(primary(guess.line_model), lookup), count_by(counted, lookup)
        yield f"Order statuses ({lookup}):{'' if seen else ' none yet.'}"
        for (value,), count in list(seen.items())[:MAX_STATUSES_SHOWN]:
            label = labels.get(value, str(value))
            meaning = "" if label.lower() == str(value).lower() else f" ({label})"
            verdict = "" if (value,) in kept else ", not counted"
            yield f"  {value!r}{meaning}: {_lines(count)}{verdict}"


def _lines(count: int) -> str:
    return f"{count:,} line{'' if count == 1 else 's'}"


def _samples(shop: Shop) -> Iterator[str]:
    """Shows some products and a line. It names no customer, as the text will be saved."""
    schema, model = shop.schema, shop.schema.product_model
    products = schema.without_variants(shop.get_products(None))
    total = schema.without_variants(primary(model)).count()
    yield f"Products are {model._meta.label}, and {products.count():,} of {total:,} may be shown."
    yield from (f"  {_quoted(product)}" for product in products[:PRODUCTS_SHOWN])
    for line in read_lines(schema, counted_lines(shop).order_by("-pk")[:1]):
        title = _quoted(load(model, [line.product]).get(line.product, line.product))
        date = clock.to_datetime(line.timestamp).date()
        buyer = f"a customer ({schema.customer.lookup})" if line.customer else "a guest"
        yield f"The latest line is {line.quantity:g} x {title}, ordered on {date} by {buyer}."


def _quoted(item: Any) -> str:
    # As a literal, so that no title can break out of a comment.
    return repr(title_of(item)[:60])
