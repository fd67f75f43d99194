"""The values that go in and out of the engine, and the tables and bytes that hold them."""

from django_recs.engine.data.values import (
    MIN_BUYERS,
    Arrays,
    BuildOptions,
    Dataset,
    Floats,
    History,
    Indices,
    LineKind,
    Lines,
    Positions,
    Query,
    Times,
)

__all__ = [
    "MIN_BUYERS",
    "Arrays",
    "BuildOptions",
    "Dataset",
    "Floats",
    "History",
    "Indices",
    "LineKind",
    "Lines",
    "Positions",
    "Query",
    "Times",
]
