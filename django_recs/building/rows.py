"""Finds the ``Similarity`` rows that a build has to write, and computes them a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db.models import F

from django_recs.building.sources import Sources
from django_recs.conf import conf
from django_recs.db.bulk import bulk_insert, primary
from django_recs.db.columns import in_chunks, read_columns
from django_recs.engine.data import Arrays
from django_recs.engine.data.arrays import section
from django_recs.engine.strategies import STRATEGIES
from django_recs.engine.training.rows import RowBuilder
from django_recs.mirror.codes import Codes, KeyEncoder, numbers, text_hash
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
    customers, gone = _stored_fingerprints(base, CUSTOMER, sources.customers, encoder)
    products, _ = _stored_fingerprints(base, PRODUCT, sources.products, encoder)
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
    return RowsToCompute(arrays), [SimilarityRow(CUSTOMER, key) for key in encoder.decode(gone)]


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


def _stored_fingerprints(
    base: Manifest | None, kind: str, subjects: Codes, encoder: KeyEncoder
) -> tuple[Codes, Codes]:
    """Each subject's fingerprint in ``base``, or zero; and the others who still have one there."""
    found = [np.empty((3, 0), np.int64)]
    if base is not None:
        rows = primary(Similarity).filter(build__range=(base.base, base.build), kind=kind)
        # Whole, the query is answered from an index; only a table too large for that is cut up.
        for chunk in in_chunks(rows) if base.purchases > 2_000_000 else [rows]:
            count, read = read_columns(chunk, key=F("key"), build=F("build"), mark=F("fingerprint"))
            if count:
                codes = encoder.encode_joined(read["key"], count)
                found.append(np.stack([codes, numbers(read["build"]), numbers(read["mark"])]))
    stored, builds, fingerprints = np.concatenate(found, axis=1)
    newest_first = np.lexsort((-builds, stored))
    stored, first = np.unique(stored[newest_first], return_index=True)
    # The zero at the end is for subjects that have no row.
    fingerprints = np.append(fingerprints[newest_first][first], 0)
    at = np.where(np.isin(subjects, stored), np.searchsorted(stored, subjects), -1)
    return fingerprints[at], stored[~np.isin(stored, subjects) & (fingerprints[:-1] != 0)]


def _where(chosen: Any) -> Any:
    return np.flatnonzero(chosen).astype(np.int32)
