"""Reads the catalogue, and translates the shop's keys to the engine's positions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import nan
from typing import Any

import numpy as np
from django.db.models import Count, Q, QuerySet

from django_recs.db.bulk import primary
from django_recs.db.columns import in_chunks
from django_recs.engine.data import Arrays, Dataset, Floats, LineKind, Lines, Positions
from django_recs.engine.data.arrays import distinct_pairs, run_starts
from django_recs.mirror.key_codes import NOBODY, Codes, KeyEncoder, mix, positions_of, text_hash
from django_recs.mirror.lines import counted_lines
from django_recs.mirror.purchase_arrays import PurchaseArrays, read_interests
from django_recs.privacy.buyers import tell_buyers_apart
from django_recs.shop import Shop, clock
from django_recs.shop.keys import natural_order
from django_recs.shop.schema import Schema
from django_recs.storage.parts import ItemKeys

# Of each text field. A description's first lines say what the product is.
MAX_TEXT_LENGTH = 1000

# A product is given away if this share of its lines is free, and so many of them.
NEARLY_ALL, MIN_FREE_LINES = 0.9, 5


@dataclass(frozen=True, kw_only=True)
class ShopProducts:
    """Every product at its position in a build, hidden or not: hiding affects serving only."""

    keys: ItemKeys
    codes: Codes
    texts: list[str]
    # NaN where there is none. Of several, as for variants, the lowest.
    prices: Floats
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
    prices: dict[str, float] = {}
    for key, price in _rows(products, schema.price.lookup) if schema.price else ():
        if price is not None:
            # The lowest, except that one free variant does not make the product free.
            known = (float(price), prices.get(str(key), 0.0))
            prices[str(key)] = min(filter(None, known), default=0.0)
    return _positioned(texts, prices, [pair for pair in pairs if pair[0] in texts], kept)


def _positioned(
    texts: dict[str, str], prices: dict[str, float], pairs: list[tuple[str, str]], kept: ItemKeys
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
        prices=np.array([prices.get(key, nan) for key in keys.products], np.float32),
        categories=categories,
        fingerprints=fingerprints,
    )


def _extended(kept: list[str], present: Iterable[str]) -> list[str]:
    return kept + natural_order(set(present).difference(kept))


def _rows(chunks: list[QuerySet[Any]], *lookups: str) -> Iterator[tuple[Any, ...]]:
    for chunk in chunks:
        yield from chunk.values_list("pk", *lookups)


@dataclass(frozen=True, kw_only=True)
class Sources:
    """What the engine reads, and the keys behind its positions."""

    dataset: Dataset
    products: ShopProducts
    # The code of each identified customer. They come first; guests follow.
    customers: Codes

    @cached_property
    def counts(self) -> dict[str, int]:
        """The figures that the console shows of a build."""
        lines = self.dataset.lines
        bought = lines.kind == LineKind.PURCHASE
        buyer_of_order = np.full(lines.order.max(initial=-1) + 1, -1, np.int32)
        buyer_of_order[lines.order[bought]] = lines.customer[bought]
        orders = np.bincount(buyer_of_order[buyer_of_order >= 0])
        return {
            "purchases": int(np.count_nonzero(bought)),
            "customers": int(np.count_nonzero(orders)),
            "repeat_customers": int(np.count_nonzero(orders[: len(self.customers)] > 1)),
        }

    @cached_property
    def buying_customers(self) -> Positions:
        """The identified customers who have a purchase."""
        lines = self.dataset.lines
        purchases = np.bincount(lines.customer[lines.kind == LineKind.PURCHASE])
        return np.flatnonzero(purchases[: len(self.customers)]).astype(np.int32)


def kept_purchases(
    shop: Shop, parts: Iterable[PurchaseArrays], encoder: KeyEncoder
) -> PurchaseArrays:
    """What a build counts: nothing that was returned, and no person twice."""
    return tell_buyers_apart(shop, PurchaseArrays.joined(parts).after_returns(), encoder)


def read_sources(shop: Shop, purchases: PurchaseArrays, encoder: KeyEncoder) -> Sources:
    """Adds the views, the carts and the catalogue to the purchases."""
    purchases = kept_purchases(shop, [purchases], encoder)
    lines = PurchaseArrays.joined([purchases, *read_interests(encoder)])
    products = read_catalogue(shop.schema, sold=lines.product)
    return assemble(lines, products, given_away(shop, counted_lines(shop)))


def given_away(shop: Shop, lines: QuerySet[Any]) -> list[str]:
    """The keys of the products for which nearly none of these lines charges anything."""
    schema = shop.schema
    if schema.amount is None:
        return []
    by_product = lines.order_by().values_list(schema.product.expression())
    is_free = Q(**{f"{schema.amount.lookup}__lte": 0})
    counts = list(by_product.annotate(recs_all=Count("pk"), recs_free=Count("pk", filter=is_free)))
    free = [
        value
        for value, every, unpaid in counts
        if unpaid >= max(NEARLY_ALL * every, MIN_FREE_LINES)
    ]
    if (
        sum(unpaid == every for _, every, unpaid in counts) > len(counts) / 2
    ):  # The shop does not fill that field in.
        return []
    return list(map(schema.product.translator(free) or str, free))


def assemble(
    purchases: PurchaseArrays, products: ShopProducts, free: Iterable[str] = ()
) -> Sources:
    """``free`` are the keys of the products that are given away."""
    product = positions_of(purchases.product, products.codes)
    if (product < 0).any():  # Imported lines may outlive their product.
        purchases, product = purchases[product >= 0], product[product >= 0]
    customers, customer, guests = _buyers(purchases)
    is_bought = purchases.kind == LineKind.PURCHASE
    lines = Lines(
        customer=customer,
        product=product,
        order=np.where(is_bought, _distinct(purchases.order)[1], np.int32(-1)),
        time=purchases.timestamp,
        quantity=np.divide(purchases.thousandths.clip(1), 1000, dtype=np.float32),
        kind=purchases.kind,
    )
    known = products.keys.product_positions
    dataset = Dataset(
        lines=lines,
        now=clock.now(),
        identified=np.arange(len(customers) + guests) < len(customers),
        nameless=np.unique(customer[~purchases.is_named]),
        texts=products.texts,
        prices=products.prices,
        # Serial keys tell which products are newer.
        places=products.codes.argsort().argsort().astype(np.int32),
        product_categories=products.categories,
        category_count=len(products.keys.categories),
        given_away=np.array([known[key] for key in free if key in known], np.int32),
    )
    return Sources(dataset=dataset, products=products, customers=customers)


def _buyers(purchases: PurchaseArrays) -> tuple[Codes, Positions, int]:
    """The customers' codes, each line's buyer, and the number of guests."""
    buyer = np.empty(len(purchases), np.int32)
    customers, buyer[purchases.is_customer] = _distinct(purchases.buyer[purchases.is_customer])
    by_guest = ~purchases.is_customer
    known_by = purchases.buyer[by_guest]
    guests, position = _distinct(
        np.where(known_by == NOBODY, mix(purchases.order[by_guest]), known_by)
    )
    buyer[by_guest] = position + len(customers)
    return customers, buyer, len(guests)


def _distinct(codes: Codes) -> tuple[Codes, Positions]:
    """The distinct codes in order, and the place of each line's. An order's lines run together."""
    starts = run_starts(codes)
    distinct, places = np.unique(codes[starts], return_inverse=True)
    return distinct, np.repeat(places.astype(np.int32), np.diff(starts, append=len(codes)))
