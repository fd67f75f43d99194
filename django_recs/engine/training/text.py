"""Products as bags of words."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from django_recs.engine.data import sparse
from django_recs.engine.data.sparse import Matrix

MAX_CHARACTERS = 400
# Scripts that are written without spaces are read a character at a time.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]{{2,}}")


def word_vectors(texts: Sequence[str]) -> Matrix:
    """Product × word, weighted by rarity, with rows of unit length."""
    found = [WORD.findall(text[:MAX_CHARACTERS].casefold()) if text else [] for text in texts]
    words = list(chain.from_iterable(found))
    stems: dict[str, int] = {}
    column = {word: stems.setdefault(_singular(word), len(stems)) for word in dict.fromkeys(words)}
    indices = np.fromiter(map(column.__getitem__, words), np.int32, len(words))
    indptr = np.cumsum([0, *map(len, found)])
    counts = sparse.matrix(np.ones(len(words)), indices, indptr, len(stems))
    counts.sum_duplicates()
    rarity = np.log((len(texts) + 1) / np.bincount(counts.indices))
    return sparse.unit_rows(sparse.with_data(counts, rarity[counts.indices]))


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word
