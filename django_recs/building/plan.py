"""Decides how much a rebuild has to do."""

from django_recs.building.sources import Sources
from django_recs.conf import conf
from django_recs.storage.manifest import Manifest, age

# A shop this small is built in full every time: it costs less than a second.
SMALL_SHOP_LINES = 20_000
# Rows that new orders did not touch are kept until this share of the lines has changed.
MAX_DRIFT = 0.05
# The weights are learnt again after this long, or when the lines have changed by this factor.
RELEARN_AFTER = 14 * 86_400
RELEARN_GROWTH = 1.25


def can_build_on(live: Manifest, purchases: int) -> bool:
    """Whether a routine build may keep the live build's embeddings and untouched rows."""
    return (
        (live.strategy, live.neighbours) == (conf.strategy, conf.neighbours)
        and age(live.base_built_at) < conf.max_age
        and purchases > SMALL_SHOP_LINES
        and drift(live, purchases) <= MAX_DRIFT * purchases
    )


def drift(live: Manifest, purchases: int) -> int:
    return live.drift + abs(purchases - live.purchases)


def must_learn(live: Manifest | None, sources: Sources) -> bool:
    if live is None or live.strategy != conf.strategy:
        return True
    smaller, larger = sorted((live.learnt_from, sources.purchases))
    is_old = age(live.learnt_at) > RELEARN_AFTER
    return larger > RELEARN_GROWTH * smaller or is_old
