"""Finds what rides along on orders without being shopped for: gifts, tips, postage, wrapping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Indices
from django_recs.engine.data.arrays import ranges

# Fewer orders are too few to judge by, and too few to lead a list.
MIN_ORDERS = 15
MIN_SHARE = 0.02
MIN_PARTNERS = 4
SELDOM = 0.05
NEARLY_EVERY_ORDER = 0.98
# The variance of its rate from one product's orders to another's, over the mean rate squared.
MAX_UNEVENNESS = 0.1
# The share of the products that it may never come with.
MAX_EXCEPTIONS = 0.2
# A staple's orders come from at most this share of the buyers that chance would spread them over,
# and from at most this share of all buyers.
STAPLE_SPREAD, STAPLE_REACH = 0.5, 0.15


class RideAlongs:
    """Order ``n`` was placed by ``customer[n]``, and holds ``item[bounds[n] : bounds[n + 1]]``."""

    def __init__(
        self, bounds: NDArray[Any], item: NDArray[Any], customer: NDArray[Any], width: int
    ) -> None:
        self._starts, self._item, self._customer = bounds[:-1], item, customer
        self._lengths = np.diff(bounds)
        self._orders = np.bincount(item, minlength=width)
        self._alone = np.bincount(item[self._starts[self._lengths == 1]], minlength=width)

    def find(self, charges: Indices) -> Indices:
        """Those that sell like one, and the named ``charges`` unless they are shopped for."""
        orders, lengths = self._orders, self._lengths.copy()
        found = set(charges[self._alone[charges] <= orders[charges] / 2].tolist())
        is_common = orders >= max(MIN_ORDERS, MIN_SHARE * len(lengths))
        is_suspect = is_common & (self._alone <= SELDOM * orders)
        lines = np.flatnonzero(is_suspect[self._item])
        lines = lines[self._item[lines].argsort(kind="stable")]
        suspects = np.flatnonzero(is_suspect)
        holding = np.split(self._starts.searchsorted(lines, "right") - 1, orders[suspects].cumsum())
        by_length = np.bincount(lengths, minlength=2)
        for at in np.argsort(-orders[suspects], kind="stable"):
            product, own = suspects[at], holding[at]
            with_it = np.bincount(lengths[own], minlength=len(by_length))
            peers = int(np.count_nonzero(orders >= len(own) * 2 / 3))
            if (
                _is_added_on(with_it, by_length - with_it, peers)
                and self._goes_with_anything(product, own)
                and not self._is_a_staple(own)
            ):
                found.add(product)
                # Its lines are taken out, or they would hide a rarer one.
                lengths[own] = np.maximum(lengths[own] - 1, 1)
                by_length = np.bincount(lengths, minlength=2)
        return np.array(sorted(found), np.intp)

    def _goes_with_anything(self, product: int, own: Indices) -> bool:
        """Whether it is as likely with one product as with another, as an accessory is not.

        This is a chi-squared test of its rate in the orders of each other product.
        """
        beside = self._item[ranges(self._starts[own], self._lengths[own])]
        shared, others = np.bincount(beside, None, len(self._orders)), self._orders > 0
        others[product] = False
        if np.count_nonzero(shared[others]) < MIN_PARTNERS:
            return False
        # A few products may never come with it, such as gift cards and downloads.
        rate = shared[others].sum() / self._orders[others].sum()
        never = others & (shared == 0) & (self._orders * rate >= 3)
        never &= never.sum() <= MAX_EXCEPTIONS * others.sum()
        others &= ~never
        shared, orders = shared[others], self._orders[others]
        rate = shared.sum() / orders.sum()
        expected = orders * rate
        excess = ((shared - expected) ** 2 / expected).sum() / max(1 - rate, SELDOM) - len(orders)
        noise = np.sqrt((2 + 1 / expected).sum())
        if excess >= max(3 * noise, MAX_UNEVENNESS * shared.sum()):
            return False
        telling = never.copy()
        telling[others] = shared > expected
        return not self._needs_one_of(telling, own)

    def _needs_one_of(self, partners: NDArray[np.bool_], own: Indices) -> bool:
        """Whether it is missing from the orders that hold none of these products.

        In long orders, an accessory meets every product. This still gives it away.
        """
        has_it = np.zeros(len(self._lengths), np.bool_)
        has_it[own] = True
        lacks_them = ~np.logical_or.reduceat(partners[self._item], self._starts)
        other_lines = self._lengths - has_it
        rates = np.bincount(other_lines, has_it) / np.bincount(other_lines).clip(1)
        expected = rates[other_lines[lacks_them]].sum()
        return bool(has_it[lacks_them].sum() < (expected - 3) / 4)

    def _is_a_staple(self, own: Indices) -> bool:
        """Whether a few customers add it again and again, and the others never do."""
        placed = np.bincount(self._customer)
        by_chance = (1 - (1 - len(own) / len(self._customer)) ** placed).sum()
        buyers = len(set(self._customer[own].tolist()))
        return bool(buyers <= min(STAPLE_SPREAD * by_chance, STAPLE_REACH * (placed > 0).sum()))


def _is_added_on(own: Indices, others: Indices, peers: int) -> bool:
    """Whether its orders are ordinary orders plus one line, unlike a chosen product's.

    Both arrays count orders by their length: those that hold it, and those that do not. ``peers``
    is how many products sell about as well or better.
    """
    total, every, length = own.sum(), own + others, np.arange(len(own))
    if total >= NEARLY_EVERY_ORDER * every.sum():
        return True
    mean = own @ length / total
    error = np.sqrt(own @ (length - mean) ** 2 / total * (1 / total + 1 / others.sum()))
    extra_lines = mean - others @ length / others.sum()
    if extra_lines < max(0.95 - 3 * error, 0.3):
        return False
    # Of many products, some look added on by luck. So a lesser seller needs more proof.
    luck = 4 + 2 * np.log(peers)
    chosen = _chance_if_chosen(every, total)
    if extra_lines <= 1 + 3 * error:
        # The logarithms of the likelihood of all these counts, under each account of them.
        if_chosen = _fit(every) + own[1:] @ np.log(chosen[1:]) + others @ np.log1p(-chosen)
        if_added = _fit(others + np.roll(own, -1)) + _fit(np.array([total, others.sum()]))
        # Each length that only a few orders have adds noise.
        if if_added - if_chosen > luck + np.count_nonzero(every[every < 5]) / 2:
            return True
    # A gift for orders above some size is in longer orders, and in none of the shortest.
    short = slice(others.cumsum().searchsorted(others.sum() / 100) + 1)
    return bool(not own[short].any() and every[short] @ chosen[short] > luck + 1)


def _chance_if_chosen(orders: Indices, total: int) -> NDArray[np.float64]:
    """By length: an order's chance of holding it, if each line were as likely to be it."""
    per_line, length = np.geomspace(1e-5, 0.9, 60), np.arange(len(orders))
    totals = (1 - (1 - per_line[:, None]) ** length) @ orders
    return np.asarray(1 - (1 - np.interp(total, totals, per_line)) ** length).clip(max=1 - 1e-9)


def _fit(counts: Indices) -> float:
    """The logarithm of the likelihood of these counts, if their shares are the true chances."""
    counts = counts[counts > 0]
    return float(counts @ np.log(counts / counts.sum()))
