"""Splits a product's text into words, in any script."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

# Chinese characters are read one by one. Thai, Lao, Burmese, Khmer and Japanese kana, which are
# also written without spaces, are read in overlapping pairs of letters.
CHINESE = "\u3400-\u9fff\U00020000-\U0003ffff"
UNSPACED = "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3041-\u30fa\u30fc"
# A small catalogue has too few texts to show that these say nothing.
STOP_WORDS = frozenset(["an", "and", "for", "in", "is", "of", "on", "or", "the", "to", "with"])
TITLE_WORDS = 6


@cache
def _pattern() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which are the vowels of most scripts of South Asia.
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letter, plain = f"[{UNSPACED}][{marks}]*+", rf"[^\W_{CHINESE}{UNSPACED}]"
    pair = rf"(?=({letter}{letter})){letter}|((?<![{UNSPACED}]){letter})"
    return re.compile(rf"({plain}(?:{plain}|[{marks}\u200c\u200d])*+|[{CHINESE}])|{pair}")


def words_of(text: str) -> Iterator[str]:
    """A text's different words in their order, in lower case and without a plural's "s"."""
    found = _pattern().findall(unicodedata.normalize("NFKC", text).casefold())
    words = (word.removesuffix("s") if len(word) > 3 else word for word in map("".join, found))
    return (
        word
        for word in dict.fromkeys(words)
        if word not in STOP_WORDS and (len(word) > 1 or not word.isascii())
    )


def title_words(texts: Sequence[str]) -> NDArray[np.uint32]:
    """Shape (texts, TITLE_WORDS): a hash of the first words of each first line, and then zeros."""
    hashes = np.zeros((len(texts), TITLE_WORDS), np.uint32)
    for row, text in enumerate(texts):
        words = list(islice(words_of(text.partition("\n")[0]), TITLE_WORDS))
        hashes[row, : len(words)] = [zlib.crc32(word.encode()) | 1 for word in words]
    return hashes


def likeness(title: NDArray[np.uint32], others: NDArray[np.uint32]) -> NDArray[np.float64]:
    """For each of the other titles: the share of the shorter one's words that both have."""
    own = title[title > 0]
    shorter = np.minimum((others > 0).sum(axis=1), len(own))
    return np.asarray((others == own[:, None, None]).sum(axis=(0, 2)) / np.maximum(shorter, 1))
