"""Keys as 64-bit integers, so that millions of lines fit in arrays.

A key's code is the same in every process. Digits become the number with a 1 before it, which
keeps leading zeros and parses in C; any other key becomes a negative hash.
"""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from django_recs.db.columns import SEPARATOR
from django_recs.engine.data.arrays import run_starts

Codes: TypeAlias = NDArray[np.int64]

# The code of the empty key.
NOBODY = 1
_DIGITS, _MAX_DIGITS = b"0123456789", 17


def numbers(joined: str) -> Codes:
    return np.fromstring(joined, np.int64, sep=SEPARATOR)


def mix(*columns: NDArray[np.integer]) -> Codes:
    """A hash of each row. Sums of these compare sets of rows, whatever their order."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed += column.astype(np.int64, copy=False).view(np.uint64)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed.view(np.int64)


def positions_of(codes: Codes, known: Codes) -> NDArray[np.int32]:
    """Where each code stands in ``known``, or -1."""
    if not len(known):
        return np.full(len(codes), -1, np.int32)
    if known.min() > 0 and known.max() < 10 * len(codes):
        # Serial keys index a table, which is ten times as quick as a search.
        table = np.full(known.max() + 2, -1, np.int32)
        table[known] = np.arange(len(known))
        return table.take(codes, mode="clip")
    by_code: NDArray[np.int32] = np.argsort(known).astype(np.int32)
    found = by_code[np.searchsorted(known[by_code], codes).clip(max=len(known) - 1)]
    return np.where(known[found] == codes, found, np.int32(-1))


def distinct(codes: Codes) -> tuple[Codes, NDArray[np.int32]]:
    """The distinct codes in order, and the place of each line's. An order's lines run together."""
    starts = run_starts(codes)
    found, places = np.unique(codes[starts], return_inverse=True)
    return found, np.repeat(places.astype(np.int32), np.diff(starts, append=len(codes)))


def look_up(wanted: Codes, keys: Codes, values: Codes, default: Codes) -> Codes:
    """``dict(zip(keys, values)).get(code, default)`` for each wanted code."""
    at = positions_of(wanted, keys)
    return np.where(at >= 0, np.append(values, 0)[at], default)


def text_hash(text: str | bytes) -> int:
    data = text.encode() if isinstance(text, str) else text
    return int.from_bytes(blake2b(data, digest_size=8).digest()) >> 2


class KeyEncoder:
    """Encodes keys, and remembers the hashed ones so that it can decode them."""

    def __init__(self) -> None:
        self._hashed: dict[int, str] = {}

    def encode(self, keys: Iterable[str]) -> Codes:
        listed = list(keys)
        return self.encode_joined(SEPARATOR.join(listed), len(listed))

    def encode_joined(
        self, joined: str, count: int, tidy: Callable[[str], str] | None = None
    ) -> Codes:
        """``tidy`` turns a value as the database prints it into our key."""
        if len(joined) <= max(count - 1, 0) * len(SEPARATOR):
            return np.full(count, NOBODY)
        # All keys are digits if nothing is left without those but what stands between them.
        between = SEPARATOR.removesuffix("1")
        if not tidy and len(joined.encode().translate(None, _DIGITS)) == (count - 1) * len(between):
            codes = np.fromstring("1" + joined, np.int64, sep=between)
            if codes.max() < 2 * 10**_MAX_DIGITS:
                return codes
        values = joined.split(SEPARATOR)
        known = {
            value: self._code(tidy(value) if tidy and value else value) for value in set(values)
        }
        return np.fromiter(map(known.__getitem__, values), np.int64, count)

    def decode(self, codes: Codes) -> list[str]:
        return [str(code)[1:] if code > 0 else self._hashed[code] for code in codes.tolist()]

    def _code(self, key: str) -> int:
        if not key or (key.isdigit() and key.isascii() and len(key) <= _MAX_DIGITS):
            return int("1" + key)
        code = -1 - text_hash(key)
        self._hashed[code] = key
        return code
