"""Decides how much a rebuild has to do."""

from enum import Enum, auto

from django_recs.conf import conf
from django_recs.engine.strategies import STRATEGIES
from django_recs.storage.manifest import Manifest, age

# A shop with so few lines and products is built in full every time: it costs less than a second.
SMALL_SHOP = 20_000
# Routine builds go on until this share of the lines and products has changed.
MAX_DRIFT = 0.05
# The weights are learnt again after this long, or when the purchases have changed by this factor.
RELEARN_AFTER = 14 * 86_400
RELEARN_GROWTH = 1.25


class Mode(Enum):
    """What the caller of a rebuild asks for. Any of them builds in full where that is needed."""

    # Compares the recent lines, and builds if a rebuild is due or anything has changed.
    AUTOMATIC = auto()
    # The same, but compares every line.
    IF_CHANGED = auto()
    # Compares every line, and builds.
    ALWAYS = auto()
    FULL = auto()


def can_build_on(live: Manifest, changes: int = 0) -> bool:
    """Whether a routine build may take in this many changes on top of the live build."""
    return (
        (live.strategy, live.neighbours) == (conf.strategy, conf.neighbours)
        # One order changes the exact neighbours of customers who did not place it.
        and not STRATEGIES[conf.strategy].exact_neighbours
        and age(live.base_built_at) < conf.max_age
        and live.size > SMALL_SHOP
        and live.drift + changes <= MAX_DRIFT * live.size
    )


def must_learn(live: Manifest | None, purchases: int) -> bool:
    if live is None or live.strategy != conf.strategy:
        return True
    smaller, larger = sorted((live.learnt_from, purchases))
    return larger > RELEARN_GROWTH * smaller or age(live.learnt_at) > RELEARN_AFTER
