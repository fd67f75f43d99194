"""A profile, placed among the embeddings."""

import numpy as np

from django_recs.engine.data.arrays import best
from django_recs.engine.embeddings.svd import TruncatedSVD
from django_recs.engine.features.catalogue import BuiltItems
from django_recs.engine.features.profile import Profile

MAX_ITEMS = 256
SVD = TruncatedSVD()


class Taste:
    """Weights and vectors have two rows: lasting taste, and present interest."""

    def __init__(self, profile: Profile, items: BuiltItems) -> None:
        chosen = best(profile.lasting, MAX_ITEMS)
        self.items = profile.items[chosen]
        self.weights = np.array([profile.lasting[chosen], profile.fresh[chosen]])
        self.weights /= self.weights.sum(axis=1, keepdims=True)
        usable = items.embeddable(self.items, profile.bought[chosen])
        known = self.items[usable].astype(np.int32)
        self.vectors = np.array([SVD.embed(items.svd, known, row[usable]) for row in self.weights])
        self.vectors /= np.sqrt((self.vectors * self.vectors).sum(axis=1, keepdims=True)) + 1e-12
