"""Embedding strategies, behind one interface. Only ``fit`` loads more than NumPy."""

from django_recs.engine.embeddings.base import Embedding, Factors
from django_recs.engine.embeddings.neural import Neural
from django_recs.engine.embeddings.svd import TruncatedSVD
from django_recs.engine.embeddings.wals import WeightedALS

__all__ = ["NAMES", "Embedding", "Factors", "get"]

_EMBEDDINGS: dict[str, Embedding] = {
    "svd": TruncatedSVD(),
    "wals": WeightedALS(),
    "neural": Neural(),
}
NAMES = tuple(_EMBEDDINGS)


def get(name: str) -> Embedding:
    return _EMBEDDINGS[name]
