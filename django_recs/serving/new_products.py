"""Lets a list be about products that are newer than the build, until a rebuild has them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django_recs.building.sources import read_catalogue
from django_recs.db.bulk import filter_in
from django_recs.mirror.receivers import request_rebuild_after_commit
from django_recs.shop import Shop
from django_recs.storage.live import SimilarityRows
from django_recs.storage.parts import ItemKeys
from django_recs.storage.snapshot import LiveSnapshot, Snapshot


@dataclass(frozen=True, kw_only=True)
class WiderSnapshot(Snapshot):
    """A build with some unsold products added, which link to others by their titles."""

    build: Snapshot
    asked_for: set[str]

    def _read_rows(
        self, alias: str, products: Sequence[str], customers: Sequence[str]
    ) -> SimilarityRows:
        rows = self.build.rows(alias, set(products) - self.asked_for, customers)
        vocabulary = self.ranker.catalogue.vocabulary
        if vocabulary:
            for key in self.asked_for.intersection(products):
                rows.products[key] = vocabulary.links(self.keys.product_positions[key])
        return rows


def knowing(products: Iterable[str], shop: Shop, snapshot: Snapshot, alias: str) -> Snapshot:
    """The build, widened by those of the products that it lacks and the shop has."""
    known = snapshot.keys
    lacking = {key for key in products if key not in known.product_positions}
    if not lacking:
        return snapshot
    latest = snapshot.kept_lists.get(WiderSnapshot)
    if latest and latest.asked_for == lacking:
        return latest  # type: ignore[no-any-return]
    rows = filter_in(shop.schema.product_model._base_manager.all(), "pk", lacking)
    new = read_catalogue(shop.schema, kept=ItemKeys([], known.categories), only=rows)
    if not new.texts:
        return snapshot
    if latest is None and isinstance(snapshot, LiveSnapshot):
        request_rebuild_after_commit(alias)  # They may have come with no signal.
    filed = new.categories[new.categories[:, 1] < len(known.categories)]
    filed[:, 0] += len(known.products)
    wider = snapshot.kept_lists[WiderSnapshot] = WiderSnapshot(
        keys=ItemKeys(known.products + new.keys.products, known.categories),
        ranker=snapshot.ranker.with_new_products(new.texts, new.prices, filed),
        build=snapshot,
        asked_for=lacking,
    )
    return wider
