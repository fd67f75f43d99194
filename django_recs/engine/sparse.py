"""Sparse matrix routines for building."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, identity
from sparse_dot_topn import sp_matmul_topn

from django_recs.engine.data import Floats
from django_recs.engine.packing import Graph, pack_links

Matrix: TypeAlias = "csr_matrix[np.float32]"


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


def top_product(left: Matrix, right: Matrix, count: int) -> Matrix:
    """The largest positive entries in each row of ``left @ right``."""
    if not (left.nnz and right.nnz):
        return csr_matrix((left.shape[0], right.shape[1]), dtype=np.float32)
    # Asked for a whole row, the library would skip the threshold.
    wider = matrix(right.data, right.indices, right.indptr, max(right.shape[1], count) + 1)
    found = sp_matmul_topn(left, wider, top_n=count, threshold=0.0)
    return matrix(found.data, found.indices, found.indptr, right.shape[1])


def strongest(source: Matrix, count: int) -> Matrix:
    """The largest positive entries in each row."""
    return top_product(source, identity(source.shape[1], np.float32, "csr"), count)


def select(source: Matrix, keep: NDArray[np.bool_]) -> Matrix:
    kept = np.flatnonzero(keep)
    indptr = np.searchsorted(kept, source.indptr)
    return matrix(source.data[kept], source.indices[kept], indptr, source.shape[1])


def without_self(rows: Matrix, positions: NDArray[Any]) -> Matrix:
    """Drops, from the row of each subject, the subject itself."""
    return select(rows, rows.indices != per_entry(rows, positions))


def packed_rows(graphs: dict[Graph, Matrix]) -> list[bytes]:
    """Each row's links in all the graphs."""
    columns = []
    for graph, rows in graphs.items():
        data = pack_links(rows.indices, rows.data, graph).tobytes()
        bounds = (rows.indptr.astype(np.int64) * 4).tolist()
        columns.append([data[start:end] for start, end in pairwise(bounds)])
    return [b"".join(parts) for parts in zip(*columns, strict=True)]
