"""Which words a caller's products have more often than the shop's sales do."""

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices

# Words are told apart by their hashes, in this many buckets. A few will share one.
BUCKETS = 1 << 13
# Imagined uses of every word, so that one use does not make a favourite.
SHRINKAGE = 0.3


class Vocabulary:
    """The words of the products' titles."""

    def __init__(self, title_words: NDArray[np.uint32], sales: Floats) -> None:
        self._words = ((title_words >> 1) % BUCKETS).astype(np.int16)
        products = np.bincount(self._words[title_words > 0], minlength=BUCKETS)
        rarity = np.log((len(sales) + 1) / (products + 1)).clip(0).astype(np.float32)
        # Each title is a vector of unit length, in which a rare word weighs more.
        self._weights = rarity[self._words] * (title_words > 0)
        self._weights /= np.linalg.norm(self._weights, axis=1, keepdims=True) + 1e-12
        sold = np.bincount(self._words.ravel(), (self._weights * sales[:, None]).ravel(), BUCKETS)
        self._usual = (sold / (sold.sum() + 1e-12)).astype(np.float32)

    def affinity(self, own: Indices, weights: Floats, candidates: Indices) -> Floats:
        """Per candidate: above zero if the caller favours its words, below if they avoid them."""
        uses = self._weights.take(own, axis=0) * weights[:, None]
        words = self._words.take(candidates, axis=0).astype(np.intp)
        counts = np.zeros(BUCKETS, np.float32)
        np.add.at(counts, self._words.take(own, axis=0).ravel(), uses.ravel())
        expected = uses.sum() * self._usual.take(words)
        lift = np.log((counts.take(words) + SHRINKAGE) / (expected + SHRINKAGE))
        totals: Floats = np.einsum("ij,ij->i", lift, self._weights.take(candidates, axis=0))
        return totals
