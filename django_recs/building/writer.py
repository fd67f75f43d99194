"""Writes one build beside the live one, in short transactions."""

from collections.abc import Sequence

from django_recs.building.lease import HeldLease
from django_recs.db.bulk import batched, bulk_insert
from django_recs.mirror.codes import text_hash
from django_recs.models import Build, Part, Similarity
from django_recs.storage.manifest import Manifest
from django_recs.storage.parts import PIECE_BYTES

ROW_COLUMNS = ("build", "kind", "key", "fingerprint", "neighbours", "data")
Row = tuple[int, str, str, int, str, bytes]


class Writer:
    def __init__(self, build: Build, lease: HeldLease, live: Manifest | None) -> None:
        self.build = build
        self.lease = lease
        # The new manifest's parts: the live build's, until they are replaced.
        self.parts = dict(live.parts) if live else {}

    def replace_part(self, name: str, data: bytes) -> None:
        digest = f"{text_hash(data):x}"
        if name not in self.parts or self.parts[name][1] != digest:
            self.add_part(name, data)
            self.parts[name] = (self.build.pk, digest)

    def add_part(self, name: str, data: bytes) -> None:
        for piece, start in enumerate(range(0, len(data), PIECE_BYTES)):
            row = (self.build.pk, name, piece, data[start : start + PIECE_BYTES])
            with self.lease.writing():
                bulk_insert(Part, ("build", "name", "piece", "data"), [row])
        self.count(0, len(data))

    def add_rows(self, rows: Sequence[Row]) -> None:
        for batch in batched(rows, 2000):
            with self.lease.writing():
                bulk_insert(Similarity, ROW_COLUMNS, batch)
        self.count(len(rows), self.size_of(rows))

    def count(self, rows: int, size: int) -> None:
        self.build.rows_written += rows
        self.build.bytes_written += size

    @staticmethod
    def size_of(rows: Sequence[Row]) -> int:
        return sum(
            len(key) + len(neighbours) + len(data) for _, _, key, _, neighbours, data in rows
        )
