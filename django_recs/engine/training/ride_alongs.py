"""Finds what rides along on orders without being shopped for: gifts, tips, postage, wrapping."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Indices, Positions, sparse
from django_recs.engine.data.purchases import Baskets
from django_recs.engine.data.sparse import Matrix

# A title that names a charge and nothing else. Postage often depends on who orders, so that
# its sales alone would not give it away.
CHARGE = re.compile(
    r"(\w+ )?postage( (and|&) pack(ing|aging))?|tip|gratuity|gift ?wrap(ping)?|free (gift|sample)"
    r"|((free|standard|express|next.day|international) )?(shipping|delivery|carriage)"
    r"( (fee|cost|charge)s?| (and|&) handling| protection| insurance)?",
    re.IGNORECASE,
)
# Fewer orders are too few to judge by, and too few to lead a list.
MIN_ORDERS = 20
MIN_SHARE = 0.02
MIN_PARTNERS = 4
SELDOM = 0.05
NEARLY_EVERY_ORDER = 0.98
# The variance of its rate from one product's orders to another's, over the mean rate squared.
MAX_UNEVENNESS = 0.1


def find_ride_alongs(baskets: Baskets, texts: Sequence[str]) -> Indices:
    """The positions of products that are named as a charge, or that sell like one."""
    orders = np.bincount(baskets.item, minlength=baskets.width)
    alone = np.bincount(baskets.item[baskets.indptr[:-1][baskets.lengths == 1]], None, len(orders))
    found = np.zeros(len(orders), np.bool_)
    found[:] = [bool(CHARGE.fullmatch(text.partition("\n")[0].strip())) for text in texts]
    found &= alone <= orders / 2
    common = orders >= max(MIN_ORDERS, MIN_SHARE * len(baskets.lengths))
    suspects = np.flatnonzero(common & (alone <= SELDOM * orders))
    if len(suspects):
        contents = baskets.matrix(np.ones(len(baskets.item), np.float32))
        suspects = suspects[np.argsort(-orders[suspects], kind="stable")]
        orders_of, lengths = sparse.transposed(contents[:, suspects]), baskets.lengths.copy()
        for product, own in zip(
            suspects.tolist(), np.split(orders_of.indices, orders_of.indptr[1:-1]), strict=True
        ):
            rank = int(np.sum(orders >= orders[product]))
            if _is_added_on(lengths, own, rank) and _goes_with_anything(
                contents[own], orders, product
            ):
                found[product] = True
                # Its lines are taken out, or they would hide a rarer one.
                lengths[own] = np.maximum(lengths[own] - 1, 1)
    return np.flatnonzero(found)


def _is_added_on(lengths: NDArray[np.intp], holding: Positions, rank: int) -> bool:
    """Whether its orders are ordinary orders plus one line, unlike a chosen product's."""
    own, others = lengths[holding], np.delete(lengths, holding)
    if len(own) >= NEARLY_EVERY_ORDER * len(lengths):
        return True
    error = own.std() * np.sqrt(1 / len(own) + 1 / len(others))
    extra_lines = own.mean() - others.mean()
    if extra_lines < max(0.95 - 3 * error, 0.5):
        return False
    # A chosen product is in its share of the shop's shortest orders, and likelier in long ones.
    shortest = np.quantile(others, 0.01, method="lower")
    seen = np.count_nonzero(own <= shortest)
    # Of ride-alongs, only a gift for orders above some size has longer orders, and no short one.
    is_in_long_orders = extra_lines > 1 + 3 * error
    if is_in_long_orders and seen:
        return False
    if_chosen = _orders_if_chosen(np.bincount(lengths), len(own))
    # Of many products, some miss a few short orders by luck. So a lesser seller must miss more.
    beyond_luck = if_chosen[: shortest + 1].sum() - 5 - 2 * np.log(rank)
    too_short = if_chosen @ np.arange(len(if_chosen)) / len(own) - own.mean() > max(4 * error, 0.5)
    return bool(seen <= beyond_luck / 8 or (too_short and not is_in_long_orders))


def _orders_if_chosen(counts: NDArray[np.intp], total: int) -> NDArray[np.float64]:
    """Its ``total`` orders by length, if every line were as likely as any other to be it."""
    chances = np.geomspace(1e-5, 1, 200)
    holding = counts * (1 - (1 - chances[:, None]) ** np.arange(len(counts)))
    nearest = holding[np.abs(holding.sum(axis=1) - total).argmin()]
    return np.asarray(nearest * total / nearest.sum())


def _goes_with_anything(own_orders: Matrix, orders: NDArray[np.intp], product: int) -> bool:
    """Whether it is as likely with one product as with another, as an accessory is not.

    This is a chi-squared test of its rate in the orders of each other product.
    """
    others = (orders > 0) & (np.arange(len(orders)) != product)
    shared, orders = np.bincount(own_orders.indices, None, len(orders))[others], orders[others]
    if np.count_nonzero(shared) < MIN_PARTNERS:
        return False
    rate = min(shared.sum() / orders.sum(), 1 - SELDOM)
    expected = orders * shared.sum() / orders.sum()
    excess = ((shared - expected) ** 2 / (expected * (1 - rate))).sum() - len(orders)
    noise = np.sqrt((2 + 1 / expected).sum())
    return bool(excess < max(3 * noise, MAX_UNEVENNESS * shared.sum()))
