"""How alike products are by their titles and categories. This needs no sales, and no build."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from django_recs.db.bulk import rows_in
from django_recs.engine.data.arrays import best, matmul
from django_recs.engine.data.words import TITLE_WORDS, title_words
from django_recs.serving.categories import CategoryIndex
from django_recs.shop import Shop
from django_recs.storage.snapshot import Snapshot

# A shared category gives this much of a likeness of one, and the same title gives the rest.
CATEGORY_SHARE = 0.5
# From here on, two products may be called similar: a category, or a fifth of a title.
SIMILAR = 0.1
# At most this many of a caller's latest products are compared, and this many lookalikes found.
MAX_OWN = 30
MAX_LOOKALIKES = 200


class Likeness:
    """Answers from the live build, and asks the shop only of products that the build lacks."""

    def __init__(self, shop: Shop, snapshot: Snapshot | None) -> None:
        self._schema, self.snapshot = shop.schema, snapshot
        self._positions = snapshot.keys.product_positions if snapshot else {}
        self._built, self._live = CategoryIndex(shop, snapshot), CategoryIndex(shop, None)
        # The words and categories of products that the build lacks.
        self._read: dict[str, tuple[NDArray[np.uint32], tuple[str, ...]]] = {}
        # Whether one of those exists in the shop.
        self.met_new_product = False

    def is_new(self, product: str) -> bool:
        return product not in self._positions

    def rides_along(self, product: str) -> bool:
        if self.snapshot is None or self.is_new(product):
            return False
        return bool(self.snapshot.ranker.catalogue.products.rides_along[self._positions[product]])

    def nearest(
        self, products: Sequence[str], own: Sequence[str]
    ) -> list[tuple[float, str | None]]:
        """For each product: its likeness to ``own`` from 0 to 1, and one that it is similar to."""
        if not (products and (own := own[:MAX_OWN])):
            return [(0.0, None)] * len(products)
        words, categories = self._traits(products)
        members = defaultdict(list)
        for row, names in enumerate(categories):
            for name in names:
                members[name].append(row)
        alike = np.array(
            [
                self._alike(title, words, [row for name in names for row in members[name]])
                for title, names in zip(*self._traits(own), strict=True)
            ]
        )
        closest, most = alike.argmax(axis=0).tolist(), alike.max(axis=0)
        return [
            (overall, own[source] if is_similar else None)
            for overall, source, is_similar in zip(
                ((most + alike.mean(axis=0)) / 2).tolist(), closest, most >= SIMILAR, strict=True
            )
        ]

    def search(self, product: str) -> list[str]:
        """Products that may be like this one, the likeliest first."""
        (title,), (names,) = self._traits([product])
        if self.snapshot is None:
            if not (names and (path := self._schema.category)):
                return []
            peers = self._schema.product_model._base_manager.order_by("pk").distinct()
            peers = peers.filter(**{f"{path.key_lookup}__in": names})
            first = [str(key) for key in peers.values_list("pk", flat=True)[:MAX_LOOKALIKES]]
            # Each page starts at another place, so that equally alike products take turns.
            start = zlib.crc32(product.encode()) % max(len(first), 1)
            return first[start:] + first[:start]
        keys, catalogue = self.snapshot.keys, self.snapshot.ranker.catalogue
        known = [keys.category_positions[n] for n in names if n in keys.category_positions]
        members = [row for category in known for row in catalogue.memberships.members(category)]
        alike = self._alike(title, catalogue.title_words, members)
        # Of equally alike products, the better sellers.
        order = alike - 1e-3 * catalogue.products.trend_rank / max(len(alike), 1)
        found = best(order.astype(np.float32), MAX_LOOKALIKES)
        return [keys.products[at] for at in found[(-order[found]).argsort()] if alike[at]]

    def _traits(self, products: Sequence[str]) -> tuple[NDArray[np.uint32], list[tuple[str, ...]]]:
        """Each product's title words and categories."""
        self._read_from_shop(
            [key for key in products if self.is_new(key) and key not in self._read]
        )
        words, categories = np.zeros((len(products), TITLE_WORDS), np.uint32), {}
        if self.snapshot:
            positions = np.array([self._positions.get(key, -1) for key in products])
            words[positions >= 0] = self.snapshot.ranker.catalogue.title_words[
                positions[positions >= 0]
            ]
            categories = self._built.of(products)
        for row, key in enumerate(products):
            if key in self._read:
                words[row], categories[key] = self._read[key]
        return words, [categories[key] for key in products]

    def _read_from_shop(self, products: list[str]) -> None:
        if not products:
            return
        lookups = [path.lookup for path in self._schema.texts[:1]]
        rows = self._schema.product_model._base_manager.values_list("pk", *lookups)
        titles = {
            str(key): "".join(filter(None, text)) for key, *text in rows_in(rows, "pk", products)
        }
        self.met_new_product |= bool(titles and self.snapshot)
        words = title_words([titles.get(key, "")[:1000] for key in products])
        categories = self._live.of(list(titles))
        for key, title in zip(products, words, strict=True):
            self._read[key] = (title, categories.get(key, ()))

    def _alike(
        self, title: NDArray[np.uint32], others: NDArray[np.uint32], in_its_category: Sequence[int]
    ) -> NDArray[np.float64]:
        """A rare word, such as "teapot", says far more than "green" does."""
        words = title[title > 0]
        weights = np.ones(len(words))
        if self.snapshot and (rarity := self.snapshot.ranker.catalogue.rarity(words)).any():
            # The words that the build has never seen count, all together, as little as any one.
            unseen = rarity == 0
            weights = rarity**2 + unseen * rarity[~unseen].min() ** 2 / max(unseen.sum(), 1)
        shared = (others == words[:, None, None]).any(axis=2)
        alike = matmul((1 - CATEGORY_SHARE) * (weights / weights.sum()), shared)
        alike[np.array(in_its_category, np.intp)] += CATEGORY_SHARE
        return alike
