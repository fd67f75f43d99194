"""What the live build lacks, or leaves out. It reads only the newest rows of the shop's tables."""

from typing import TYPE_CHECKING

from django_recs.admin.searching import PRODUCTS_READ, newest
from django_recs.db.bulk import primary, rows_in
from django_recs.mirror.lines import counted_lines, line_values, read_lines
from django_recs.models import Build, Purchase, State
from django_recs.shop import clock, get_shop
from django_recs.storage.manifest import Manifest

if TYPE_CHECKING:
    from django_recs.storage.snapshot import Snapshot

# Of the order lines, this many of the newest are read.
LINES_READ = 10_000


def orders_waiting(live: Build | None, manifest: Manifest | None) -> tuple[int, bool]:
    """How many orders came or changed after the build read them, and whether there may be more."""
    copied = (
        primary(Purchase).filter(pk__gt=manifest.last_purchase if manifest else 0).order_by("-pk")
    )
    copies = list(copied.values_list("source", "order")[:LINES_READ])
    orders = set(copies)
    # An order that was saved with no signal is copied only by the next rebuild.
    shop, since = get_shop(), clock.to_timestamp(live.started_at) if live else 0
    lines = counted_lines(shop).alias(recs_timestamp=line_values(shop.schema)["timestamp"])
    late = newest(lines, LINES_READ).filter(recs_timestamp__range=(since, clock.now()))
    placed = {line.order for line in read_lines(shop.schema, late.order_by())}
    of_shop = primary(Purchase).filter(source=Purchase.SHOP).values_list("order", flat=True)
    orders |= {(Purchase.SHOP, key) for key in placed.difference(rows_in(of_shop, "order", placed))}
    return len(orders), len(copies) == LINES_READ


def products_waiting() -> int:
    """Products that were added after the build had read the catalogue."""
    if (snapshot := _snapshot()) is None:
        return 0
    schema = get_shop().schema
    products = schema.without_variants(primary(schema.product_model).order_by("-pk"))
    keys = products.values_list("pk", flat=True)[:PRODUCTS_READ]
    return sum(str(key) not in snapshot.keys.product_positions for key in keys)


def ride_alongs() -> list[str]:
    """The keys of products that were taken for gifts, tips or postage, and are not recommended."""
    snapshot = _snapshot()
    return [snapshot.keys.products[at] for at in snapshot.ranker.ride_alongs] if snapshot else []


def _snapshot() -> "Snapshot | None":
    from django_recs.storage.snapshot import snapshot_of  # It loads NumPy.

    try:
        return snapshot_of(State.load().manifest, State.row().db)
    except LookupError:  # A newer build has just replaced it.
        return None
