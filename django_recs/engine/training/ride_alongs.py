"""Finds what rides along on orders without being shopped for: gifts, tips, postage, wrapping."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Indices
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
        for product, holding in zip(
            suspects, contents[:, suspects].T.tocsr().tolil().rows, strict=True
        ):
            found[product] |= _is_added_on(baskets.lengths, holding) and _goes_with_anything(
                contents[holding], orders, product
            )
    return np.flatnonzero(found)


def _is_added_on(lengths: NDArray[np.intp], holding: list[int]) -> bool:
    """Whether its orders are ordinary orders plus one line, unlike a chosen product's."""
    own, others = lengths[holding], np.delete(lengths, holding)
    if len(others) <= SELDOM * len(lengths):
        return True
    error = own.std() / np.sqrt(len(own))
    if own.mean() - 1 < others.mean() - min(3 * error, others.mean() / 4) - 0.05:
        return False
    # A chosen product has its share of the lines of the shop's shortest orders...
    shortest = np.quantile(others, 0.01, method="lower")
    expected = len(own) * others[others <= shortest].sum() / others.sum()
    seen = np.count_nonzero(own <= shortest)
    seldom_short = seen <= min(expected / 4, expected - 2.5 * np.sqrt(expected), SELDOM * len(own))
    # ... and is likelier in a long order, which has more lines that it could be.
    length_if_chosen = np.average(lengths, weights=lengths)
    return bool(seldom_short or own.mean() < length_if_chosen - max(6 * error, 1))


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
