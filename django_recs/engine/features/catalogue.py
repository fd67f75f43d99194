"""What a web process holds about the products, and about the categories."""

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import MIN_BUYERS, Arrays, Floats, Indices, Positions
from django_recs.engine.data.arrays import padded, pointers, ranges, section
from django_recs.engine.data.clock import Clock
from django_recs.engine.features.sales import SALES


class BuiltItems:
    """Products or categories. The model may predate the newest of them."""

    def __init__(self, model: Arrays, trends: Arrays) -> None:
        self.model = model
        self.size = len(trends["buyers"])
        # Whether others' purchases may lead to each item, and from it.
        self.eligible = trends["buyers"] >= MIN_BUYERS
        self.linkable = trends["linkable"]
        self.trending: Floats = trends["trending"]
        # Shape (items, sales features). One that is newer than the build reads as zero.
        absent = np.zeros(self.size)
        columns = [trends.get(f"sales.{name}", absent) for name in SALES.names]
        self.sales: Floats = np.stack(columns, axis=1, dtype=np.float32)
        ranked = np.argsort(-self.trending, kind="stable")
        self.by_trend: Indices = ranked[self.eligible[ranked]]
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
        return (items < self.fitted) & (bought | self.linkable[items])

    def project(self, name: str, items: Indices, vectors: Floats) -> Floats:
        """Shape (vectors, items): dot products with the items' rows in the model's array."""
        if not self.fitted:
            return np.zeros((len(vectors), len(items)), np.float32)
        products: Floats = vectors @ self.model[name].take(items, axis=0, mode="clip").T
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

    def members(self, category: int) -> Indices:
        """In trending order."""
        return self._members[self._member_bounds[category] : self._member_bounds[category + 1]]


class BuiltCatalogue:
    """The products and categories as one build knows them."""

    def __init__(self, model: Arrays, trends: Arrays) -> None:
        self.clock = Clock.load(trends)
        self.products = BuiltItems(section("products", model), section("products", trends))
        self.categories = BuiltItems(section("categories", model), section("categories", trends))
        self.memberships = Memberships(trends["memberships"], self.products, self.categories.size)
        self.order_share: Floats = trends["products.order_share"].astype(np.float32)
        links = self.categories.model["links"].tobytes()
        bounds = (self.categories.model["link_bounds"] * 4).tolist()
        self.category_rows = {
            category: links[bounds[category] : bounds[category + 1]]
            for category in np.flatnonzero(self.categories.linkable[: len(bounds) - 1]).tolist()
        }
