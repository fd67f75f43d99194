"""Named sets of arrays, stored as ``.npz`` in ``Part`` rows. They are data, never pickles."""

import io
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from django.db.models import Q

from django_recs.db.bulk import primary
from django_recs.engine.data import Arrays
from django_recs.models import Part

# Well under MariaDB's packet limit, and a short hold of SQLite's write lock.
PIECE_BYTES = 2 << 20


class MissingPart(LookupError):
    """The build was deleted while it was being read."""


def pack(arrays: Arrays, *, compress: bool = False) -> bytes:
    file = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **arrays)
    return file.getvalue()


def load(builds: Mapping[str, int], alias: str | None = None) -> dict[str, Arrays]:
    """Each named part, as the given build wrote it, in one query."""
    wanted = Q(pk__in=[])
    for name, build in builds.items():
        wanted |= Q(name=name, build=build)
    rows = (Part.objects.using(alias) if alias else primary(Part)).filter(wanted)
    pieces = defaultdict(list)
    for name, piece, data in rows.values_list("name", "piece", "data"):
        pieces[name].append((piece, data))
    if missing := builds.keys() - pieces.keys():
        raise MissingPart(", ".join(missing))
    loaded: dict[str, Arrays] = {}
    for name in builds:
        data = b"".join(data for _, data in sorted(pieces.pop(name)))
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            loaded[name] = dict(arrays)
    return loaded


def pack_texts(texts: Sequence[str]) -> "np.typing.NDArray[np.uint8]":
    return np.frombuffer(json.dumps(texts, separators=(",", ":")).encode(), np.uint8)


def unpack_texts(array: "np.typing.NDArray[np.uint8]") -> list[str]:
    return json.loads(array.tobytes())  # type: ignore[no-any-return]


@dataclass(frozen=True)
class ItemKeys:
    """The shop's key at each position of a build."""

    products: list[str]
    categories: list[str]

    @cached_property
    def product_positions(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(self.products)}

    @cached_property
    def category_positions(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(self.categories)}

    def to_arrays(self) -> Arrays:
        return {"products": pack_texts(self.products), "categories": pack_texts(self.categories)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(unpack_texts(arrays["products"]), unpack_texts(arrays["categories"]))
