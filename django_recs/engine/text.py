"""Products as bags of words."""

import re
from collections.abc import Sequence

import numpy as np

from django_recs.engine import sparse
from django_recs.engine.sparse import Matrix

MAX_CHARACTERS = 400
# Scripts that are written without spaces are read a character at a time.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]{{2,}}")


def word_vectors(texts: Sequence[str]) -> Matrix:
    """Product × word, weighted by rarity, with rows of unit length."""
    vocabulary: dict[str, int] = {}
    indices: list[int] = []
    indptr = [0]
    for text in texts:
        if text:
            words = WORD.findall(text[:MAX_CHARACTERS].casefold())
            indices += {vocabulary.setdefault(_singular(word), len(vocabulary)) for word in words}
        indptr.append(len(indices))
    columns = np.array(indices, np.int32)
    rarity = np.log((len(texts) + 1) / np.bincount(columns))
    vectors = sparse.matrix(rarity[columns], columns, np.array(indptr), len(vocabulary))
    return sparse.unit_rows(vectors)


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word
