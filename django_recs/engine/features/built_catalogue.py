"""What a web process holds about the products, their words and their categories."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, Floats, Indices, Positions
from django_recs.engine.data.arrays import matmul, padded, pointers, ranges, section
from django_recs.engine.data.shop_time import Clock
from django_recs.engine.features.sales import SALES

# Words are told apart by their hashes, in this many buckets. A few will share one.
BUCKETS = 1 << 13
# Imagined uses of every word, so that one use does not make a favourite.
SHRINKAGE = 0.3

# A popular item has at least this many buyers, and no fewer than the average.
POPULAR_BUYERS = 3


class Vocabulary:
    """The words of the products' titles."""

    def __init__(self, title_words: NDArray[np.uint32], sales: Floats) -> None:
        self._words = ((title_words >> 1) % BUCKETS).astype(np.int16)
        products = np.bincount(self._words[title_words > 0], minlength=BUCKETS)
        rarity = np.log((len(sales) + 1) / (products + 1)).clip(0).astype(np.float32)
        # Each title is a vector of unit length, in which a rare word weighs more.
        self._weights = rarity[self._words] * (title_words > 0)
        self._weights /= np.linalg.norm(self._weights, axis=1, keepdims=True) + 1e-12
        sold = np.bincount(self._words.ravel(), (self._weights * sales[:, None]).ravel(), BUCKETS)
        self._usual = (sold / (sold.sum() + 1e-12)).astype(np.float32)

    def affinity(self, own: Indices, weights: Floats, candidates: Indices) -> Floats:
        """Per candidate: above zero if the caller favours its words, below if they avoid them."""
        uses = self._weights.take(own, axis=0) * weights[:, None]
        words = self._words.take(candidates, axis=0).astype(np.intp)
        counts = np.zeros(BUCKETS, np.float32)
        np.add.at(counts, self._words.take(own, axis=0).ravel(), uses.ravel())
        expected = uses.sum() * self._usual.take(words)
        lift = np.log((counts.take(words) + SHRINKAGE) / (expected + SHRINKAGE))
        totals: Floats = np.einsum("ij,ij->i", lift, self._weights.take(candidates, axis=0))
        return totals


class BuiltItems:
    """Products or categories. The model may predate the newest of them."""

    def __init__(self, model: Arrays, trends: Arrays, ride_alongs: Indices) -> None:
        self.model = model
        self.rides_along = np.zeros(len(trends["buyers"]), np.bool_)
        self.rides_along[ride_alongs] = True
        self.buyers, self.size = trends["buyers"], len(trends["buyers"])
        # Whether others' purchases may lead to each item, and from it.
        self.eligible = trends["eligible"] & ~self.rides_along
        self.linkable = trends["linkable"]
        # Whether enough people looked at it for their views to lead to it, and from it.
        self.browsed = trends["browsed"]
        # Whether its embedding holds more than one person's taste.
        self.embedded = self.eligible | self.browsed
        # Whether it has a second buyer of any kind, so that its sales may be shown.
        self.sells = (self.buyers > 1) & ~self.rides_along
        self.known_to_many = self.sells | (self.browsed & ~self.rides_along)
        sold = self.buyers[self.buyers > 0]
        self.popular = self.buyers >= max(POPULAR_BUYERS, sold.mean() if len(sold) else 0)
        # In the shop's days before its newest order; infinite if it was never sold.
        self.last_sale_age: Floats = trends["last_sale_age"]
        self.trending: Floats = trends["trending"]
        # Shape (items, sales features). One that is newer than the build reads as zero.
        absent = np.zeros(self.size)
        columns = [trends.get(f"sales.{name}", absent) for name in SALES.names]
        self.sales: Floats = np.stack(columns, axis=1, dtype=np.float32)
        ranked = np.argsort(-self.trending, kind="stable")
        self.by_trend: Indices = ranked[self.known_to_many[ranked]]
        self.trend_rank = np.empty(self.size, np.intp)
        self.trend_rank[ranked] = np.arange(self.size)
        # Rows past the model's end are read with mode="clip", and then silenced.
        self.fitted = len(model["svd.items"])
        self.svd = section("svd", model)
        lengths = np.sqrt(np.einsum("ij,ij->i", self.svd["items"], self.svd["items"]))
        self.inverse_length: Floats = padded(1 / (lengths + 1e-6), self.size)

    def known(self, positions: Positions) -> Indices:
        return positions[(positions >= 0) & (positions < self.size)].astype(np.intp)

    def embeddable(self, items: Indices, bought: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of a caller's items may place them among the embeddings.

        The vector of an item with one buyer is that buyer's taste, so only a buyer may use it.
        """
        return (items < self.fitted) & (bought | self.linkable[items] | self.browsed[items])

    def project(self, name: str, items: Indices, vectors: Floats) -> Floats:
        """Shape (vectors, items): dot products with the items' rows in the model's array."""
        if not self.fitted:
            return np.zeros((len(vectors), len(items)), np.float32)
        products: Floats = matmul(vectors, self.model[name].take(items, axis=0, mode="clip").T)
        if self.fitted < self.size:
            products *= items < self.fitted
        return products


class Memberships:
    """Which products are in which categories."""

    def __init__(self, pairs: Positions, products: BuiltItems, category_count: int) -> None:
        product, category = pairs.astype(np.intp).T
        self._bounds = pointers(product, products.size)
        self._counts = np.diff(self._bounds)
        self._categories = category
        self._member_bounds = pointers(category, category_count)
        self._members: Indices = product[np.lexsort((products.trend_rank[product], category))]
        # A product's smallest category says most about it; ``category_count`` stands for none.
        self.none = category_count
        self.main = np.full(products.size, self.none)
        by_size = np.lexsort((np.diff(self._member_bounds)[category], product))
        self.main[self._counts > 0] = category[by_size[self._bounds[:-1][self._counts > 0]]]

    def of(self, products: Indices) -> tuple[Indices, Indices]:
        """The categories of all the products, and how many each product has."""
        counts = self._counts[products]
        return self._categories[ranges(self._bounds[products], counts)], counts

    def share_category(self, products: Indices, others: Indices) -> NDArray[np.bool_]:
        """Shape (products, others): whether the other is in the product's main category."""
        categories, counts = self.of(others)
        rows, entries = (self.main[products, None] == categories).nonzero()
        shared = np.zeros((len(products), len(others)), np.bool_)
        shared[rows, counts.cumsum().searchsorted(entries, "right")] = True
        return shared

    def members(self, category: int) -> Indices:
        """In trending order."""
        return self._members[self._member_bounds[category] : self._member_bounds[category + 1]]


class BuiltCatalogue:
    """The products and categories as one build knows them."""

    def __init__(self, model: Arrays, trends: Arrays) -> None:
        self.clock = Clock.load(trends)
        # Gifts, tips and postage. No list holds them, or a category that has nothing else.
        self.ride_alongs: Indices = trends["ride_alongs"]
        self.title_words = trends["title_words"]
        product, category = trends["memberships"].T
        rides = np.isin(product, self.ride_alongs)
        self.products, self.categories = (
            BuiltItems(section(name, model), section(name, trends), ride_alongs)
            for name, ride_alongs in (
                ("products", self.ride_alongs),
                ("categories", np.setdiff1d(category[rides], category[~rides])),
            )
        )
        self.memberships = Memberships(trends["memberships"], self.products, self.categories.size)
        self.vocabulary = None
        if self.title_words.any():
            self.vocabulary = Vocabulary(self.title_words, self.products.trending)
        self.order_share: Floats = trends["products.order_share"].astype(np.float32)
        links = self.categories.model["links"].tobytes()
        bounds = (self.categories.model["link_bounds"] * 4).tolist()
        self.category_rows = {
            category: links[bounds[category] : bounds[category + 1]]
            for category in range(len(bounds) - 1)
        }

    def rarity(self, words: NDArray[np.uint32]) -> NDArray[np.float64]:
        """For each word: higher the fewer titles hold it, but zero if none does."""
        every = self._sorted_words
        titles = every.searchsorted(words, "right") - every.searchsorted(words)
        return np.where(titles, np.log1p(len(self.title_words) / np.maximum(titles, 1)), 0)

    @cached_property
    def _sorted_words(self) -> NDArray[np.uint32]:
        return np.sort(self.title_words, axis=None)
