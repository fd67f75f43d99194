"""The shop's products, with their texts and categories."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from django_recs.db.bulk import primary
from django_recs.db.columns import in_chunks
from django_recs.shop.schema import Schema

# Of each text field. A description's first lines say what the product is.
MAX_TEXT_LENGTH = 1000


@dataclass(frozen=True, kw_only=True)
class ShopProducts:
    # Every product's key, hidden or not: hiding affects serving only.
    texts: dict[str, str]
    # A product's key and one of its categories' keys.
    categories: list[tuple[str, str]]


def read_catalogue(schema: Schema) -> ShopProducts:
    products = primary(schema.product_model).order_by()
    if schema.parent and schema.variants_share_table:
        products = products.filter(**{f"{schema.parent.lookup}__isnull": True})
    texts: dict[str, str] = {str(key): "" for (key,) in _rows(products)}
    for path in schema.texts:
        pieces = defaultdict(list)
        for key, text in _rows(products, path.lookup):
            if text:
                pieces[str(key)].append(text[:MAX_TEXT_LENGTH])
        for key, found in pieces.items():
            if key in texts:
                texts[key] = "\n".join([texts[key], *sorted(found)]).lstrip()
    pairs = _rows(products, schema.category.key_lookup) if schema.category else ()
    categories = {(str(key), str(value)) for key, value in pairs if value not in (None, "")}
    return ShopProducts(texts=texts, categories=[pair for pair in categories if pair[0] in texts])


def _rows(products: QuerySet[Any], *lookups: str) -> Iterator[tuple[Any, ...]]:
    for chunk in in_chunks(products):
        yield from chunk.values_list("pk", *lookups)
