"""Finds the ``Similarity`` rows that a build has to write, and computes them a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db.models import F

from django_recs.building.plan import read_fingerprints
from django_recs.building.sources import Sources
from django_recs.conf import conf
from django_recs.db.bulk import bulk_insert, primary
from django_recs.engine.data import Arrays
from django_recs.engine.data.arrays import section
from django_recs.engine.strategies import STRATEGIES
from django_recs.engine.training.rows import RowBuilder
from django_recs.mirror.codes import KeyEncoder, text_hash
from django_recs.models import Build, Similarity
from django_recs.shop.keys import pack
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest

SUBJECTS_PER_BLOCK = 2000

CUSTOMER, PRODUCT = Similarity.Kind.CUSTOMER.value, Similarity.Kind.PRODUCT.value


class SimilarityRow(NamedTuple):
    kind: str
    key: str
    fingerprint: int = 0
    neighbours: str = ""
    data: bytes = b""


@dataclass(frozen=True)
class RowsToCompute:
    """All that the rows are computed from, as arrays that can go to another worker.

    Beside the engine's ``inputs.*`` there are, for customers and for products, the positions to
    compute (``todo``), and every position's key and fingerprint.
    """

    arrays: Arrays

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
        keys = [self._keys[kind][position] for position in positions.tolist()]
        subjects = zip(keys, self.arrays[f"{kind}.fingerprints"][positions].tolist(), strict=True)
        if kind == CUSTOMER:
            return list(self._customer_rows(subjects, positions))
        packed = zip(subjects, self._builder.product_rows(positions), strict=True)
        return [SimilarityRow(PRODUCT, *subject, data=data) for subject, data in packed]

    def _customer_rows(
        self, subjects: Iterator[tuple[str, int]], positions: Any
    ) -> Iterator[SimilarityRow]:
        """In an exact build a fingerprint is of the row itself, and only changed rows are kept."""
        keys, exact = self._keys[CUSTOMER], bool(self.arrays["exact"])
        for (key, given), row in zip(subjects, self._builder.customer_rows(positions), strict=True):
            neighbours = pack([keys[n] if n < len(keys) else "" for n in row.neighbours.tolist()])
            fingerprint = text_hash(neighbours.encode() + row.data) if exact else given
            if not exact or fingerprint != given:
                yield SimilarityRow(CUSTOMER, key, fingerprint, neighbours, row.data)

    @cached_property
    def _builder(self) -> RowBuilder:
        return RowBuilder(section("inputs", self.arrays))

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        kinds = (CUSTOMER, PRODUCT)
        return {kind: parts.unpack_texts(self.arrays[f"{kind}.keys"]) for kind in kinds}


def changed_since(
    base: Manifest | None, sources: Sources, inputs: Arrays, encoder: KeyEncoder
) -> tuple[RowsToCompute, list[SimilarityRow]]:
    """The rows that differ from ``base``'s, and an empty one for each customer who has gone."""
    stored = read_fingerprints(base, CUSTOMER, encoder)
    customers = stored.of(sources.customers)
    products = read_fingerprints(base, PRODUCT, encoder).of(sources.products)
    # One order changes the exact neighbours of customers who did not place it.
    exact = STRATEGIES[conf.strategy].exact_neighbours
    arrays = {
        **{f"inputs.{name}": array for name, array in inputs.items()},
        "exact": np.array(exact),
        "customer.todo": _where((customers != sources.customer_fingerprints) | exact),
        "customer.keys": parts.pack_texts(encoder.decode(sources.customers)),
        "customer.fingerprints": customers if exact else sources.customer_fingerprints,
        "product.todo": _where(products != sources.product_fingerprints),
        "product.keys": parts.pack_texts(sources.keys.products),
        "product.fingerprints": sources.product_fingerprints,
    }
    gone = encoder.decode(stored.gone(sources.customers))
    return RowsToCompute(arrays), [SimilarityRow(CUSTOMER, key) for key in gone]


def insert(build: int, rows: Sequence[SimilarityRow]) -> None:
    """Two workers may compute the same rows, so those that are there already are skipped."""
    columns = ("build", *SimilarityRow._fields)
    bulk_insert(Similarity, columns, [(build, *row) for row in rows], ignore_conflicts=True)
    size = sum(len(row.key) + len(row.neighbours) + len(row.data) for row in rows)
    primary(Build).filter(pk=build).update(
        rows_written=F("rows_written") + len(rows), bytes_written=F("bytes_written") + size
    )


def _where(chosen: Any) -> Any:
    return np.flatnonzero(chosen).astype(np.int32)
