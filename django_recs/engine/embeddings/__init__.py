"""Embedding strategies, behind one interface. Only ``fit`` loads more than NumPy."""

from django_recs.engine.embeddings.base import Embedding, Factors
from django_recs.engine.embeddings.svd import TruncatedSVD

__all__ = ["NAMES", "Embedding", "Factors", "get"]

_EMBEDDINGS: dict[str, Embedding] = {"svd": TruncatedSVD()}
NAMES = tuple(_EMBEDDINGS)


def get(name: str) -> Embedding:
    return _EMBEDDINGS[name]
