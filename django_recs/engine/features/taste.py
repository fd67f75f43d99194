"""A profile, placed among the embeddings."""

import numpy as np

from django_recs.engine.data.arrays import best
from django_recs.engine.embeddings.svd import TruncatedSVD
from django_recs.engine.features.catalogue import BuiltItems
from django_recs.engine.features.profile import Profile, shares

MAX_ITEMS = 256
SVD = TruncatedSVD()


class Taste:
    """Weights and vectors have three rows: lasting taste, recent interest and present context."""

    def __init__(self, profile: Profile, items: BuiltItems) -> None:
        chosen = best(profile.weights, MAX_ITEMS)
        self.items = profile.items[chosen]
        self.weights = shares(
            profile.lasting[chosen], profile.fresh[chosen], profile.present[chosen]
        )
        usable = items.embeddable(self.items, profile.bought[chosen])
        self.vectors = SVD.embed(items.svd, self.items[usable], self.weights[:, usable])
        self.vectors /= np.sqrt((self.vectors * self.vectors).sum(axis=1, keepdims=True)) + 1e-12
