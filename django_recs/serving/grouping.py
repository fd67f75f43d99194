"""Which products are in which categories, in the shop's keys."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from django_recs.serving.snapshot import Snapshot
from django_recs.serving.unbuilt import categories_of
from django_recs.shop import Shop


class Grouping:
    """As the live build knows it, at no query. With no build, the shop is asked."""

    def __init__(self, shop: Shop, snapshot: Snapshot | None) -> None:
        self._shop, self._snapshot = shop, snapshot

    def categories(self, products: Sequence[str]) -> list[list[str]]:
        """One list for each product."""
        if self._snapshot is None:
            asked = categories_of(self._shop, set(products))
            return [sorted(asked[product]) for product in products]
        keys = self._snapshot.keys
        positions = [keys.product_positions.get(product) for product in products]
        known = np.array([position for position in positions if position is not None], np.intp)
        found, counts = self._snapshot.ranker.catalogue.memberships.of(known)
        names, sizes = map(keys.categories.__getitem__, found.tolist()), iter(counts.tolist())
        return [[] if at is None else list(islice(names, next(sizes))) for at in positions]

    def all_categories(self, products: Sequence[str]) -> set[str]:
        return {name for names in self.categories(list(set(products))) for name in names}

    def members(self, category: str) -> Iterator[str]:
        """Best sellers first; none without a build."""
        if self._snapshot and category in (keys := self._snapshot.keys).category_positions:
            memberships = self._snapshot.ranker.catalogue.memberships
            for position in memberships.members(keys.category_positions[category]):
                yield keys.products[position]
