"""A full build: it compares and reads every line, and computes everything."""

import time

from django_recs.building import blocks, plan
from django_recs.building.rows import RowsToCompute
from django_recs.building.sources import read_sources
from django_recs.building.writer import BuildWriter
from django_recs.conf import conf
from django_recs.engine.data import BuildOptions
from django_recs.engine.training.learning import learn
from django_recs.engine.training.prepare import prepare
from django_recs.mirror.codes import KeyEncoder
from django_recs.mirror.reconcile import last_id, reconcile
from django_recs.models import Interest
from django_recs.shop import Shop
from django_recs.storage.manifest import Manifest


def build_in_full(shop: Shop, writer: BuildWriter) -> Manifest:
    live, encoder = writer.live, KeyEncoder()
    options = BuildOptions(strategy=conf.strategy, neighbours=conf.neighbours)
    last_line, last_interest = last_id(shop.schema.line_model), last_id(Interest)
    reconciled = reconcile(shop, encoder, writer.progress)
    last_purchase, removals = reconciled.last_purchase, reconciled.removals
    writer.progress("Reading the catalogue")
    sources = read_sources(shop, reconciled.purchases, encoder)
    del reconciled  # Its arrays are as large as the dataset's.
    writer.begin(full=True)

    started, purchases = time.monotonic(), sources.counts["purchases"]
    if learns := plan.must_learn(live, purchases):
        writer.progress("Learning from past orders")
        writer.replace_part("weights", learn(sources.dataset, options, writer.progress))
    learning_seconds = time.monotonic() - started

    writer.progress("Fitting embeddings and trends")
    prepared = prepare(sources.dataset, options)
    writer.replace_part("model", prepared.model)
    writer.replace_sales(prepared, sources.products)
    blocks.lead(RowsToCompute.of(sources, prepared.inputs, encoder), writer)

    now, products = time.time(), len(sources.products.texts)
    manifest = Manifest(
        build=writer.build.pk,
        base=writer.build.pk,
        strategy=options.strategy,
        neighbours=options.neighbours,
        parts=writer.parts,
        base_built_at=now,
        purchases=purchases,
        size=len(sources.dataset.lines.product) + products,
        drift=0,
        learnt_at=live.learnt_at if live and not learns else now,
        learnt_from=live.learnt_from if live and not learns else purchases,
        last_purchase=last_purchase,
        last_interest=last_interest,
        last_line=last_line,
    )
    counts = {**sources.counts, "products": products}
    writer.publish(manifest, counts, removals, cost=writer.build.seconds - learning_seconds)
    return manifest
