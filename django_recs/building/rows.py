"""Computes ``Similarity`` rows a block at a time, and stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from django.db.models import F
from numpy.typing import NDArray

from django_recs.building.sources import Sources
from django_recs.conf import conf
from django_recs.db.bulk import bulk_insert, primary
from django_recs.engine.data import Arrays, Positions
from django_recs.engine.data.arrays import prefixed, section
from django_recs.engine.training.rows import RowBuilder
from django_recs.mirror.codes import KeyEncoder
from django_recs.models import Build, Similarity
from django_recs.shop.keys import pack
from django_recs.storage import parts

SUBJECTS_PER_BLOCK = 2000
CUSTOMER, PRODUCT = Similarity.Kind.CUSTOMER.value, Similarity.Kind.PRODUCT.value


class SimilarityRow(NamedTuple):
    """A ``Similarity`` as a plain tuple. One with no data hides the subject's earlier rows."""

    kind: str
    key: str
    neighbours: str = ""
    data: bytes = b""


@dataclass(frozen=True)
class RowsToCompute:
    """All that a full build's rows are computed from, as arrays that can go to another worker."""

    arrays: Arrays

    @classmethod
    def of(cls, sources: Sources, inputs: Arrays, encoder: KeyEncoder) -> Self:
        products = sources.products.keys.products
        subjects: Arrays = {
            "customer.todo": sources.buying_customers,
            "customer.keys": parts.pack_texts(encoder.decode(sources.customers)),
            "product.todo": np.arange(len(products), dtype=np.int32),
            "product.keys": parts.pack_texts(products),
        }
        return cls({**prefixed("inputs", inputs), **subjects})

    @cached_property
    def blocks(self) -> list[tuple[str, int]]:
        return [
            (kind, start)
            for kind in (CUSTOMER, PRODUCT)
            for start in range(0, len(self.arrays[f"{kind}.todo"]), SUBJECTS_PER_BLOCK)
        ]

    def compute(self, block: int) -> list[SimilarityRow]:
        kind, start = self.blocks[block]
        positions = self.arrays[f"{kind}.todo"][start : start + SUBJECTS_PER_BLOCK]
        if kind == CUSTOMER:
            return customer_rows(self._builder, positions, self._keys[kind])
        packed = zip(positions.tolist(), self._builder.product_rows(positions), strict=True)
        return [SimilarityRow(kind, self._keys[kind][at], data=data) for at, data in packed]

    @cached_property
    def _builder(self) -> RowBuilder:
        return RowBuilder(section("inputs", self.arrays))

    @cached_property
    def _keys(self) -> dict[str, NDArray[np.object_]]:
        kinds = (CUSTOMER, PRODUCT)
        return {
            kind: with_guests(parts.unpack_texts(self.arrays[f"{kind}.keys"])) for kind in kinds
        }


def with_guests(keys: list[str]) -> NDArray[np.object_]:
    """The identified customers' keys, and then an empty one, which stands for every guest."""
    return np.array([*keys, ""], object)


def customer_rows(
    builder: RowBuilder, positions: Positions, keys: NDArray[np.object_]
) -> list[SimilarityRow]:
    """``keys`` come from ``with_guests``."""
    return [
        SimilarityRow(
            CUSTOMER,
            keys[position],
            pack(keys.take(row.neighbours, mode="clip").tolist()),
            row.data,
        )
        for position, row in zip(positions.tolist(), builder.customer_rows(positions), strict=True)
    ]


def insert(build: int, rows: Sequence[SimilarityRow]) -> None:
    """Several workers may compute the same rows; then those that are there already are skipped."""
    columns = ("build", *SimilarityRow._fields)
    bulk_insert(
        Similarity, columns, [(build, *row) for row in rows], ignore_conflicts=conf.workers > 1
    )
    size = sum(len(row.key) + len(row.neighbours) + len(row.data) for row in rows)
    primary(Build).filter(pk=build).update(
        rows_written=F("rows_written") + len(rows), bytes_written=F("bytes_written") + size
    )
