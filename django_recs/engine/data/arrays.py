"""Small array routines that building and serving share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, Floats, Indices, Positions

# OpenBLAS keeps a product of up to this many multiplications on the caller's thread.
ONE_THREAD_WORK = 262_144


def matmul(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """``left @ right``, in blocks so small that BLAS wakes none of its threads.

    Once woken, they spin for a tenth of a second on cores that the shop's requests need. On busy
    cores, many small products also take ten times as long.
    """
    columns = right.shape[1] if right.ndim == 2 else 1
    work = left.size * columns
    if work <= ONE_THREAD_WORK:
        return np.asarray(left @ right)
    rows = left.size // len(right)
    longest = max(rows, len(right), columns)
    size = max(longest * ONE_THREAD_WORK // work, 1)
    blocks = [slice(start, start + size) for start in range(0, longest, size)]
    if longest == rows:
        return np.concatenate([left[block] @ right for block in blocks])
    if longest == columns:
        return np.concatenate([left @ right[:, block] for block in blocks], axis=-1)
    return np.asarray(sum(left[..., block] @ right[block] for block in blocks))


def prefixed(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The reverse of ``prefixed``."""
    start = f"{prefix}."
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def run_starts(ordered: NDArray[Any]) -> Indices:
    """Where each run of equal values begins."""
    changed = np.empty(len(ordered), np.bool_)
    changed[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=changed[1:])
    return changed.nonzero()[0]


def distinct_pairs(pairs: Positions) -> Positions:
    """Shape (pairs, 2), sorted."""
    first, second = pairs.reshape(-1, 2).astype(np.int64).T
    keys = np.sort(first << 32 | second)
    keys = keys[run_starts(keys)]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32)


def pointers(groups: NDArray[Any], size: int) -> Indices:
    """Where each group begins, and the last one ends, once sorted by group."""
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=size))])


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """Several ranges, end to end."""
    indices: Indices = (starts - (lengths.cumsum() - lengths)).repeat(lengths)
    return indices + np.arange(len(indices))


def best(scores: NDArray[Any], count: int) -> Indices:
    """The indices of the highest scores, in ascending order. Ties go to the lowest index."""
    surplus = len(scores) - count
    if surplus <= 0 or count <= 0:
        return np.arange(min(len(scores), max(count, 0)))
    lowest = np.partition(scores, surplus)[surplus]
    chosen: Indices = (scores >= lowest).nonzero()[0]
    if len(chosen) > count:
        tied = (scores[chosen] == lowest).nonzero()[0]
        keep = np.ones(len(chosen), np.bool_)
        keep[tied[count - len(chosen) :]] = False
        return chosen[keep]
    return chosen


def scaled(values: NDArray[Any]) -> Floats:
    """Each row over its largest magnitude."""
    largest = np.abs(values).max(axis=-1, keepdims=True, initial=1e-30)
    return np.asarray(values / largest, np.float32)


def padded(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """The array with rows of zeros added, for products newer than it."""
    if len(array) >= rows:
        return array
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])


def net_quantities(
    pairs: NDArray[Any], times: NDArray[Any], quantities: NDArray[np.int64]
) -> NDArray[np.int64]:
    """What is left of each line once returns, the negative quantities, have cancelled purchases.

    ``pairs`` is equal for the lines of one buyer and product. No later purchase is cancelled.
    """
    left = quantities.clip(0)
    involved = np.flatnonzero(np.isin(pairs, pairs[quantities < 0]))
    newest_first = involved[np.lexsort((quantities[involved], -times[involved], pairs[involved]))]
    current, returned, kept = None, 0, []
    for pair, quantity in zip(
        *(a[newest_first].tolist() for a in (pairs, quantities)), strict=True
    ):
        if pair != current:
            current, returned = pair, 0
        kept.append(max(quantity - returned, 0))
        returned = max(returned - quantity, 0)
    left[newest_first] = kept
    return left
