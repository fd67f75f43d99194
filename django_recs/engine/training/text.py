"""Products as bags of words, and the links between those whose words agree."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from django_recs.engine.data import Positions, sparse
from django_recs.engine.data.arrays import ranges, run_starts
from django_recs.engine.data.packing import TEXT_LINKS
from django_recs.engine.data.sparse import Matrix
from django_recs.engine.data.words import words_of

DESCRIPTION_WEIGHT = 0.6
# These bound the work for a long text, and for a very common word.
MAX_WORDS = 64
MAX_PRODUCTS_OF_A_WORD = 500
# So many products with the same shared words are a series, such as "Poster 1" to "Poster 60".
MIN_SERIES = 10
SERIES_STRENGTH = 0.25


def word_vectors(texts: Sequence[str]) -> Matrix:
    """Product × word, weighted by rarity, with rows of unit length.

    The first line is the title. It counts for more than all the rest, however long that is.
    """
    columns: dict[str, int] = defaultdict(count().__next__)
    indices, indptr = array("i"), [0]
    for text in texts:
        for part in text.partition("\n")[::2]:
            indices.extend(map(columns.__getitem__, words_of(part)))
            indptr.append(len(indices))
    words = np.frombuffer(indices, np.int32)
    rarity = np.log((2 * len(texts) + 1) / np.bincount(words)).astype(np.float32)
    parts = sparse.unit_rows(sparse.matrix(rarity[words], words, np.array(indptr), len(columns)))
    return sparse.unit_rows(parts[::2] + DESCRIPTION_WEIGHT * parts[1::2])


class Wording:
    """Links products by the cosine of their word vectors."""

    def __init__(self, vectors: Matrix) -> None:
        # A word that only one product has links nothing.
        shared = sparse.select(vectors, np.bincount(vectors.indices)[vectors.indices] > 1)
        self._postings = sparse.strongest(sparse.transposed(shared), MAX_PRODUCTS_OF_A_WORD)
        self._vectors = sparse.strongest(shared, MAX_WORDS)
        # The same words give the same sum of random numbers, which sorts each series together.
        numbers = np.random.default_rng(0).integers(1, 1 << 40, shared.shape[1])
        sums = np.diff(np.concatenate([[0], np.cumsum(numbers[shared.indices])])[shared.indptr])
        self._sorted = sums.argsort(kind="stable")
        self._place = self._sorted.argsort()
        starts = run_starts(sums[self._sorted])
        sizes = np.diff(starts, append=len(sums))
        self._start = starts.repeat(sizes)[self._place]
        self._size = sizes.repeat(sizes)[self._place] * (sums != 0)

    def rows(self, positions: Positions) -> Matrix:
        found = sparse.top_product(self._vectors[positions], self._postings, TEXT_LINKS + 1)
        found = sparse.without_self(found, positions)
        # In a series every row would hold the same few, so each links to those that follow it.
        size = self._size[positions]
        counts = np.where(size >= MIN_SERIES, np.minimum(size - 1, TEXT_LINKS), 0)
        if not counts.any():
            return found
        start = self._start[positions]
        steps = ranges(self._place[positions] - start + 1, counts) % size.repeat(counts)
        strongest = np.maximum(found.max(axis=1).toarray().ravel(), SERIES_STRENGTH)
        following = sparse.matrix(
            strongest.repeat(counts) * 1.001,
            self._sorted[start.repeat(counts) + steps],
            np.concatenate([[0], np.cumsum(counts)]),
            found.shape[1],
        )
        return sparse.strongest(found.maximum(following), TEXT_LINKS)
