"""Translates the shop's keys to the engine's positions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from django_recs.building.catalogue import ShopProducts
from django_recs.engine.data import Dataset, LineKind, Lines, Positions
from django_recs.mirror.arrays import PurchaseArrays, read_interests, read_other_sources
from django_recs.mirror.codes import NOBODY, Codes, KeyEncoder, mix, text_hash
from django_recs.privacy.buyers import count_erased_once
from django_recs.shop import Shop, clock
from django_recs.shop.keys import natural_order
from django_recs.storage.parts import ItemKeys


@dataclass(frozen=True, kw_only=True)
class Sources:
    dataset: Dataset
    keys: ItemKeys
    # The code of each identified customer. They come first; guests follow.
    customers: Codes
    products: Codes
    # For each subject, a hash of all that is its own: its purchases, text and categories.
    customer_fingerprints: Codes
    product_fingerprints: Codes
    purchases: int
    buyers: int
    repeat_customers: int

    @property
    def fingerprint(self) -> int:
        return int(self.product_fingerprints.sum())


def all_lines(shop: Shop, shops_own: PurchaseArrays, encoder: KeyEncoder) -> PurchaseArrays:
    """What a build learns from: the purchases that were kept, and then the views and carts."""
    purchases = PurchaseArrays.joined([shops_own, *read_other_sources(encoder)]).after_returns()
    purchases = count_erased_once(shop, purchases, encoder)
    return PurchaseArrays.joined([purchases, *read_interests(encoder)])


def assemble(
    purchases: PurchaseArrays, catalogue: ShopProducts, encoder: KeyEncoder, kept: ItemKeys | None
) -> Sources:
    """``kept`` holds positions that must not move, as stored rows refer to them."""
    keys = ItemKeys(
        _extended(kept.products if kept else [], catalogue.texts),
        _extended(kept.categories if kept else [], {pair[1] for pair in catalogue.categories}),
    )
    product_codes = encoder.encode(keys.products)
    product = _positions(purchases.product, product_codes)
    if (product < 0).any():  # Imported lines may outlive their product.
        purchases, product = purchases[product >= 0], product[product >= 0]
    hashes = purchases.hashes()
    bought = purchases.kind == LineKind.PURCHASE
    order = np.where(bought, _distinct(purchases.order)[1], np.int32(-1))
    customers, customer, guests = _buyers(purchases)
    lines = Lines(
        customer=customer,
        product=product,
        order=order,
        time=purchases.timestamp,
        quantity=np.divide(purchases.thousandths.clip(1), 1000, dtype=np.float32),
        kind=purchases.kind,
    )
    pairs = np.array(
        sorted(
            (keys.product_positions[p], keys.category_positions[c]) for p, c in catalogue.categories
        ),
        np.int32,
    ).reshape(-1, 2)
    texts = [catalogue.texts.get(key, "") for key in keys.products]
    everyone = len(customers) + guests
    of_product = _totals(product, hashes, len(texts))
    of_categories = _totals(
        pairs[:, 0], mix(encoder.encode(keys.categories))[pairs[:, 1]], len(texts)
    )
    of_text = np.fromiter(map(text_hash, texts), np.int64, len(texts))
    return Sources(
        dataset=Dataset(
            lines=lines,
            now=clock.now(),
            identified=np.arange(everyone) < len(customers),
            texts=texts,
            product_categories=pairs,
            category_count=len(keys.categories),
        ),
        keys=keys,
        customers=customers,
        products=product_codes,
        customer_fingerprints=_totals(customer, hashes * bought, everyone)[: len(customers)],
        product_fingerprints=mix(product_codes, of_product, of_categories, of_text),
        purchases=int(bought.sum()),
        buyers=np.count_nonzero(np.bincount(customer[bought])),
        repeat_customers=_repeat_customers(customer[bought], order[bought], len(customers)),
    )


def _extended(kept: list[str], present: Iterable[str]) -> list[str]:
    return kept + natural_order(set(present).difference(kept))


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
    starts = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]][: len(codes)])
    distinct, places = np.unique(codes[starts], return_inverse=True)
    return distinct, np.repeat(places.astype(np.int32), np.diff(starts, append=len(codes)))


def _positions(codes: Codes, known: Codes) -> Positions:
    """Where each code stands in ``known``, or -1."""
    if not len(known):
        return np.full(len(codes), -1, np.int32)
    low, high = int(known.min()), int(known.max())
    if high - low < 4_000_000:  # Serial keys: a table is several times faster than a search.
        table = np.full(high - low + 3, -1, np.int32)
        table[known - low + 1] = np.arange(len(known))
        places: Positions = table.take(codes.clip(low - 1, high + 1) - (low - 1))
        return places
    by_code: Positions = np.argsort(known).astype(np.int32)
    found = by_code[np.searchsorted(known[by_code], codes).clip(max=len(known) - 1)]
    return np.where(known[found] == codes, found, np.int32(-1))


def _totals(subjects: NDArray[np.integer], hashes: Codes, count: int) -> Codes:
    totals = np.zeros(count, np.int64)
    np.add.at(totals, subjects, hashes)
    return totals


def _repeat_customers(customer: Positions, order: Positions, identified: int) -> int:
    buyer_of_order = np.zeros(order.max(initial=-1) + 1, np.int32)
    buyer_of_order[order] = customer
    return int((np.bincount(buyer_of_order)[:identified] > 1).sum())
