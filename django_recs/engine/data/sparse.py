"""Sparse matrix routines for building."""

import os
import sys
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, identity, vstack
from sparse_dot_topn import sp_matmul_topn

from django_recs.engine.data import Floats
from django_recs.engine.data.packing import Graph, SharedOrders, pack_links

Matrix: TypeAlias = "csr_matrix[np.float32]"

MAX_THREADS = 4
# Smaller products are done before threads would pay.
THREADED_ENTRIES = 20_000


def matrix(data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], width: int) -> Matrix:
    return csr_matrix(
        (data.astype(np.float32, copy=False), indices, indptr), shape=(len(indptr) - 1, width)
    )


def with_data(source: Matrix, data: NDArray[Any]) -> Matrix:
    return matrix(data, source.indices, source.indptr, source.shape[1])


def per_entry(source: Matrix, row_values: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(row_values, np.diff(source.indptr))


def row_sums(source: Matrix) -> Floats:
    return np.asarray(source @ np.ones(source.shape[1], np.float32))


def column_sums(source: Matrix) -> Floats:
    return np.asarray(source.T @ np.ones(source.shape[0], np.float32))


def scale_rows(source: Matrix, factors: NDArray[Any]) -> Matrix:
    return with_data(source, source.data * per_entry(source, factors.astype(np.float32)))


def scale_columns(source: Matrix, factors: NDArray[Any]) -> Matrix:
    return with_data(source, source.data * factors.astype(np.float32)[source.indices])


def unit_rows(source: Matrix) -> Matrix:
    squares = row_sums(with_data(source, source.data**2))
    return scale_rows(source, np.maximum(squares, 1e-30) ** -0.5)


def transposed(source: Matrix) -> Matrix:
    return source.T.tocsr()


def stacked(parts: list[Matrix]) -> Matrix:
    return csr_matrix(vstack(parts, format="csr"))


def top_product(left: Matrix, right: Matrix, count: int) -> Matrix:
    """The largest positive entries in each row of ``left @ right``."""
    if not (left.nnz and right.nnz):
        return matrix(left.data[:0], left.indices[:0], np.zeros_like(left.indptr), right.shape[1])
    threads = _threads() if left.nnz >= THREADED_ENTRIES else 1
    found = sp_matmul_topn(left, right, top_n=count, threshold=0.0, n_threads=threads)
    return matrix(found.data, found.indices, found.indptr, right.shape[1])


def _threads() -> int:
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if allowed.isdigit():
        return max(int(allowed), 1)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def strongest(source: Matrix, count: int) -> Matrix:
    """Cuts each row that is longer than ``count`` to its largest entries."""
    lengths = np.diff(source.indptr)
    long = lengths > count
    if not long.any():
        return source
    cut = top_product(source[long], identity(source.shape[1], np.float32, "csr"), count)
    short = ~np.repeat(long, lengths)
    lengths[long] = np.diff(cut.indptr)
    replaced = np.repeat(long, lengths)
    data, indices = np.empty(len(replaced), np.float32), np.empty(len(replaced), np.int32)
    data[replaced], indices[replaced] = cut.data, cut.indices
    data[~replaced], indices[~replaced] = source.data[short], source.indices[short]
    return matrix(data, indices, np.concatenate([[0], np.cumsum(lengths)]), source.shape[1])


def select(source: Matrix, keep: NDArray[np.bool_]) -> Matrix:
    kept = np.flatnonzero(keep)
    indptr = np.searchsorted(kept, source.indptr)
    return matrix(source.data[kept], source.indices[kept], indptr, source.shape[1])


def without_self(rows: Matrix, positions: NDArray[Any]) -> Matrix:
    """Drops, from the row of each subject, the subject itself."""
    return select(rows, rows.indices != per_entry(rows, positions))


def packed_rows(graphs: dict[Graph | SharedOrders, Matrix]) -> list[bytes]:
    """Each row's links in all the graphs."""
    columns = []
    for graph, rows in graphs.items():
        data = pack_links(rows.indices, rows.data, graph).tobytes()
        bounds = (rows.indptr.astype(np.int64) * 4).tolist()
        columns.append([data[start:end] for start, end in pairwise(bounds)])
    return [b"".join(parts) for parts in zip(*columns, strict=True)]
