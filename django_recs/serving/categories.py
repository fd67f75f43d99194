"""Which products are in which categories, in the shop's keys."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from django_recs.db.bulk import rows_in
from django_recs.shop import Shop
from django_recs.storage.snapshot import Snapshot


class CategoryIndex:
    """Answers from the live build, without a query. With no build, it asks the shop."""

    def __init__(self, shop: Shop, snapshot: Snapshot | None) -> None:
        self._schema, self._snapshot = shop.schema, snapshot

    def of(self, products: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """Each product's categories."""
        found: dict[str, tuple[str, ...]] = dict.fromkeys(products, ())
        if self._snapshot:
            keys = self._snapshot.keys
            known = [product for product in products if product in keys.product_positions]
            positions = np.array([keys.product_positions[product] for product in known], np.intp)
            categories, counts = self._snapshot.ranker.catalogue.memberships.of(positions)
            names = map(keys.categories.__getitem__, categories.tolist())
            for product, count in zip(known, counts.tolist(), strict=True):
                found[product] = tuple(islice(names, count))
        elif path := self._schema.category:
            pairs = self._schema.product_model._base_manager.values_list("pk", path.key_lookup)
            for product, category in rows_in(pairs.distinct(), "pk", products):
                if category not in (None, ""):
                    found[str(product)] += (str(category),)
        return found

    def of_any(self, products: Iterable[str]) -> set[str]:
        return set().union(*self.of(list(set(products))).values())

    def members(self, category: str) -> Iterator[str]:
        """Best sellers first; none without a build."""
        if self._snapshot and category in (keys := self._snapshot.keys).category_positions:
            memberships = self._snapshot.ranker.catalogue.memberships
            for position in memberships.members(keys.category_positions[category]):
                yield keys.products[position]
