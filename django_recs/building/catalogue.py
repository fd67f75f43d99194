"""The shop's products, with their texts and categories."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from django.db.models import QuerySet

from django_recs.db.bulk import primary
from django_recs.db.columns import in_chunks
from django_recs.engine.data import Arrays, Positions
from django_recs.engine.data.purchases import distinct_pairs
from django_recs.mirror.codes import Codes, KeyEncoder, mix, text_hash
from django_recs.shop.keys import natural_order
from django_recs.shop.schema import Schema
from django_recs.storage.parts import ItemKeys

# Of each text field. A description's first lines say what the product is.
MAX_TEXT_LENGTH = 1000


@dataclass(frozen=True, kw_only=True)
class ShopProducts:
    """Every product at its position in a build, hidden or not: hiding affects serving only."""

    keys: ItemKeys
    codes: Codes
    texts: list[str]
    # Shape (pairs, 2): a product and one of its categories.
    categories: Positions
    # A hash of each product's text and categories, which tells a routine build of an edit.
    fingerprints: Codes

    def to_arrays(self) -> Arrays:
        return {**self.keys.to_arrays(), "fingerprints": self.fingerprints}


def read_catalogue(
    schema: Schema,
    *,
    sold: Codes | None = None,
    kept: ItemKeys | None = None,
    only: Iterable[QuerySet[Any]] | None = None,
) -> ShopProducts:
    """The keys in ``kept`` stay at their positions, as stored rows refer to them.

    Otherwise the ``sold`` products come first, so that the embeddings need not cover the rest.
    With ``only``, just the products of these querysets are read.
    """
    chunks = in_chunks(primary(schema.product_model)) if only is None else only
    products = [schema.without_variants(chunk.order_by()) for chunk in chunks]
    texts: dict[str, str] = {str(key): "" for (key,) in _rows(products)}
    for path in schema.texts:
        pieces = defaultdict(list)
        for key, text in _rows(products, path.lookup):
            if text:
                pieces[str(key)].append(text[:MAX_TEXT_LENGTH])
        for key, found in pieces.items():
            if key in texts:
                texts[key] = "\n".join([texts[key], *sorted(found)]).lstrip()
    rows = _rows(products, schema.category.key_lookup) if schema.category else ()
    pairs = [(str(key), str(value)) for key, value in rows if value not in (None, "")]
    if kept is None:
        keys = natural_order(texts)
        is_sold = np.isin(KeyEncoder().encode(keys), () if sold is None else sold)
        kept = ItemKeys(list(compress(keys, is_sold)), [])
    return _positioned(texts, [pair for pair in pairs if pair[0] in texts], kept)


def _positioned(
    texts: dict[str, str], pairs: list[tuple[str, str]], kept: ItemKeys
) -> ShopProducts:
    keys = ItemKeys(
        _extended(kept.products, texts), _extended(kept.categories, {pair[1] for pair in pairs})
    )
    product_at, category_at = keys.product_positions, keys.category_positions
    placed = [product_at[p] for p, _ in pairs], [category_at[c] for _, c in pairs]
    categories = distinct_pairs(np.array(placed, np.int32).T)
    ordered = [texts.get(key, "") for key in keys.products]
    fingerprints = np.fromiter(map(text_hash, ordered), np.int64, len(ordered))
    np.add.at(fingerprints, categories[:, 0], mix(categories[:, 1] + 1))
    return ShopProducts(
        keys=keys,
        codes=KeyEncoder().encode(keys.products),
        texts=ordered,
        categories=categories,
        fingerprints=fingerprints,
    )


def _extended(kept: list[str], present: Iterable[str]) -> list[str]:
    return kept + natural_order(set(present).difference(kept))


def _rows(chunks: list[QuerySet[Any]], *lookups: str) -> Iterator[tuple[Any, ...]]:
    for chunk in chunks:
        yield from chunk.values_list("pk", *lookups)
