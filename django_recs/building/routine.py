"""A routine build: it works what has changed into the live build, and costs what the change does.

It updates the trends, and writes rows for the subjects of which the live build knows too little:
new customers, and products whose sales have changed much. The others wait for the next full build.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
from django.db.models import Q

from django_recs.building.changes import Changes
from django_recs.building.rows import CUSTOMER, PRODUCT, SimilarityRow, customer_rows, with_guests
from django_recs.building.sources import Sources, assemble, kept_purchases
from django_recs.building.writer import BuildWriter
from django_recs.db.bulk import batched, primary, rows_in
from django_recs.engine.data import BuildOptions
from django_recs.engine.training.rows import RowBuilder
from django_recs.engine.training.updating import Update
from django_recs.mirror.arrays import PurchaseArrays
from django_recs.mirror.codes import KeyEncoder
from django_recs.models import Build, Erasure, Purchase, Similarity
from django_recs.shop import Shop, keys
from django_recs.storage import parts
from django_recs.storage.manifest import Manifest

# Customers in one search for the rows that name them.
_NAMES_PER_SEARCH = 50


def build_on_live(shop: Shop, changes: Changes, last_line: int, writer: BuildWriter) -> Manifest:
    live, products, encoder = changes.live, changes.products, KeyEncoder()
    writer.begin(full=False)
    writer.progress("Reading what has changed")
    stored = parts.load({name: live.parts[name][0] for name in ("trends", "totals")})
    catalogue = assemble(PurchaseArrays.joined([]), products).dataset
    update = Update(stored["trends"], stored["totals"], catalogue, changes.touched)
    earlier, added = changes.histories(_keys(changes, update.products_to_read.tolist()), encoder)
    before, after = (
        assemble(kept_purchases(shop, lines, encoder), products)
        for lines in (earlier, earlier + added)
    )

    writer.progress("Updating trends")
    options = BuildOptions(strategy=live.strategy, neighbours=live.neighbours)
    prepared = update.apply(
        before.dataset, after.dataset, options, texts_changed=bool(len(changes.edited))
    )
    writer.replace_sales(prepared, products)

    writer.progress("Finding neighbours")
    builder = RowBuilder(prepared.inputs)
    rows = [
        *_product_rows(update, builder, changes),
        *_rows_without_those_gone(changes),
        *_new_customers_rows(builder, before, after, encoder),
    ]
    writer.add_rows(list({row[:2]: row for row in rows}.values()))

    previous = primary(Build).values(*after.counts).get(pk=live.build)
    counts = {name: previous[name] + after.counts[name] - before.counts[name] for name in previous}
    counts["purchases"] -= sum(bool(removal.product) for removal in changes.removals)
    manifest = replace(
        live,
        build=writer.build.pk,
        parts=writer.parts,
        purchases=counts["purchases"],
        drift=live.drift + len(changes),
        last_purchase=changes.last_purchase,
        last_interest=changes.last_interest,
        last_line=last_line,
    )
    removals = [removal.pk for removal in changes.removals]
    writer.publish(
        manifest, {**counts, "products": len(products.texts)}, removals, cost=writer.build.seconds
    )
    return manifest


def _keys(changes: Changes, products: Iterable[int]) -> list[str]:
    return [changes.products.keys.products[position] for position in products]


def _live_rows(live: Manifest, kind: str, subjects: list[str]) -> dict[str, Similarity]:
    rows = (
        primary(Similarity)
        .filter(kind=kind)
        .exclude(build__lt=live.base)
        .exclude(build__gt=live.build)
    )
    return {
        row.key: row for row in sorted(rows_in(rows, "key", subjects), key=lambda row: row.build)
    }


def _product_rows(update: Update, builder: RowBuilder, changes: Changes) -> list[SimilarityRow]:
    def read_rows(positions: list[int]) -> dict[int, bytes]:
        rows = _live_rows(changes.live, PRODUCT, _keys(changes, positions)).values()
        return {changes.products.keys.product_positions[row.key]: bytes(row.data) for row in rows}

    rows = update.product_rows(builder, changes.edited, read_rows)
    return [
        SimilarityRow(PRODUCT, key, data=data)
        for key, data in zip(_keys(changes, rows), rows.values(), strict=True)
    ]


def _new_customers_rows(
    builder: RowBuilder, before: Sources, after: Sources, encoder: KeyEncoder
) -> list[SimilarityRow]:
    """Their neighbours are found among the buyers that were read: those of the rarer products."""
    buyers = after.buying_customers
    new = buyers[~np.isin(after.customers[buyers], before.customers)]
    return customer_rows(builder, new, with_guests(encoder.decode(after.customers)))


def _rows_without_those_gone(changes: Changes) -> Iterator[SimilarityRow]:
    """Whoever was erased, or has no purchase left, stays in others' rows only as a guest."""
    if not (named := {removal.customer for removal in changes.removals} - {""}):
        return
    buyers = primary(Purchase).values_list("customer", flat=True).distinct()
    pending = set(primary(Erasure).filter(is_pending=True).values_list("digest", flat=True))
    erased = {key for key in named if keys.forgotten_key(key) in pending}
    emptied = named.difference(rows_in(buyers, "customer", named), erased)
    holders: set[str] = set()
    for batch in batched(sorted(erased), _NAMES_PER_SEARCH):
        naming = reduce(or_, (Q(neighbours__contains=keys.pack([key])[1:-1]) for key in batch))
        holders.update(primary(Similarity).filter(naming).values_list("key", flat=True))
    for key, row in _live_rows(changes.live, CUSTOMER, sorted(holders)).items():
        neighbours = ["" if other in erased else other for other in keys.unpack(row.neighbours)]
        yield SimilarityRow(CUSTOMER, key, keys.pack(neighbours), bytes(row.data))
    yield from (SimilarityRow(CUSTOMER, key) for key in emptied)
