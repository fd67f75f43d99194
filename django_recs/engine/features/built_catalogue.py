"""What a web process holds about the products, their words and their categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, Floats, Indices, Positions
from django_recs.engine.data.arrays import best, matmul, padded, pointers, ranges, section
from django_recs.engine.data.packing import TEXT_LINKS, Graph, pack_links
from django_recs.engine.data.shop_time import Clock
from django_recs.engine.data.words import title_words
from django_recs.engine.features.sales import SALES

# Words are told apart by their hashes, in this many buckets. A few will share one.
BUCKETS = 1 << 13
# Imagined uses of every word, so that one use does not make a favourite.
SHRINKAGE = 0.3

# Imagined buyers of every item: one, and half as many as the average has.
PRIOR_BUYERS, PRIOR_SHARE = 1, 0.5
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

    def links(self, product: int) -> bytes:
        """A row for a product that has none yet: its links to those with like titles."""
        own = np.zeros(BUCKETS, np.float32)
        own[self._words[product]] = self._weights[product]
        cosines = np.einsum("ij,ij->i", own[self._words], self._weights).clip(max=1)
        cosines[product] = 0
        alike = best(cosines, TEXT_LINKS)
        alike = alike[cosines[alike] > 0]
        return pack_links(alike, cosines[alike], Graph.SIMILAR_TEXT).tobytes()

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

    def __init__(self, model: Arrays, trends: Arrays, ride_alongs: Indices, turns: Indices) -> None:
        """Of items that sell equally, as unsold ones do, those with the lowest ``turns`` lead."""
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
        sold = self.buyers[self.buyers > 0]
        self.popular = self.buyers >= max(POPULAR_BUYERS, sold.mean() if len(sold) else 0)
        # In the shop's days before its newest order; infinite if it was never sold.
        self.last_sale_age: Floats = trends["last_sale_age"]
        self.trending: Floats = trends["trending"]
        # Shape (items, sales features). One that is newer than the build reads as zero.
        absent = np.zeros(self.size)
        columns = [trends.get(f"sales.{name}", absent) for name in SALES.names]
        self.sales: Floats = np.stack(columns, axis=1, dtype=np.float32)
        self.by_trend: Indices = np.lexsort((turns, -self.trending))
        self.trend_rank = self.by_trend.argsort()
        # How well it sells, beside the average, with a few sales counting for little.
        lately = np.exp(self.sales[:, SALES.names.index("buyers_256")])
        lately += PRIOR_BUYERS + PRIOR_SHARE * lately.sum() / max(self.size, 1)
        self.popularity: Floats = lately * (self.size / (lately.sum() + 1e-9))
        self.reorder_days: Floats = trends["reorder_days"]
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
        # The last is that of no category.
        self.sizes = np.append(np.diff(self._member_bounds), 1).astype(np.float32)
        # A product's smallest category says most about it; ``category_count`` stands for none.
        self.none = category_count
        self.main = np.full(products.size, self.none)
        by_size = np.lexsort((self.sizes[category], product))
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
        # In the order in which the products were added.
        self.places = trends["places"]
        self.products = BuiltItems(
            section("products", model),
            section("products", trends),
            self.ride_alongs,
            turns=_turns(self.places, product, category),
        )
        self.categories = BuiltItems(
            section("categories", model),
            section("categories", trends),
            np.setdiff1d(category[rides], category[~rides]),
            turns=np.arange(len(trends["categories.buyers"])),
        )
        self.is_priced = trends["prices"] > 0
        self.log_prices = np.log(np.where(self.is_priced, trends["prices"], 1))
        self.has_prices = bool(self.is_priced.any())
        self.memberships = Memberships(trends["memberships"], self.products, self.categories.size)
        self.vocabulary = None
        if self.title_words.any():
            self.vocabulary = Vocabulary(self.title_words, self.products.trending)
        self.order_share: Floats = trends["products.order_share"].astype(np.float32)
        self.orders = self.order_share * float(trends["order_count"]) * self.products.linkable
        links = self.categories.model["links"].tobytes()
        bounds = (self.categories.model["link_bounds"] * 4).tolist()
        self.category_rows = {
            category: links[bounds[category] : bounds[category + 1]]
            for category in range(len(bounds) - 1)
        }


def _turns(places: Positions, product: Positions, category: Positions) -> Indices:
    """An order that takes the newest product of each category, then the next of each, and so on."""
    of_product = np.full(len(places), -1)
    of_product[product] = category
    grouped = np.lexsort((-places, of_product))
    rounds = np.empty(len(places), np.intp)
    rounds[grouped] = np.arange(len(places)) - of_product[grouped].searchsorted(of_product[grouped])
    return np.lexsort((-places, rounds)).argsort()


def with_new_products(
    trends: Arrays, texts: Sequence[str], prices: Floats, memberships: Positions
) -> Arrays:
    """The trends with unsold products added. ``memberships`` are theirs, in known categories."""
    count, known = len(texts), len(trends["places"])
    added: dict[str, Any] = {
        "title_words": title_words(texts),
        "prices": prices,
        "places": np.arange(known, known + count),
        "memberships": memberships,
    }
    for name, values in section("products", trends).items():
        unsold = np.inf if name in ("last_sale_age", "reorder_days") else 0
        if name == "trending" or name.startswith("sales."):
            unsold = values.min() if known else 1
        added[f"products.{name}"] = np.full(count, unsold, values.dtype)
    return {**trends, **{name: np.concatenate([trends[name], added[name]]) for name in added}}
