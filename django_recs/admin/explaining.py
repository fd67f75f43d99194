"""Serves a list without counting it, and spells out why each item is there."""

import logging
from dataclasses import dataclass, field
from typing import Any

from django.db import router
from django.utils.translation import gettext_lazy as _

from django_recs.admin import naming
from django_recs.db.guard import savepoint
from django_recs.models import State
from django_recs.models.rules import LIST_NAMES
from django_recs.serving.arranging import arrange
from django_recs.serving.candidates import ModelRanker
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.serving.rules.ordering import Steered
from django_recs.serving.serve import prepare
from django_recs.shop import get_shop, title_of

logger = logging.getLogger("django_recs")

SHOWN = 3
FAMILIES = {
    "bought by the same customers": _("bought by the same customers"),
    "bought together": _("bought together"),
    "bought next": _("bought next"),
    "similar text": _("similar text"),
    "similar customers": _("similar customers"),
    "embeddings": _("overall taste"),
    "category": _("category"),
    "novelty": _("novelty"),
    "sales": _("sales"),
    "own purchases": _("own purchases"),
    "own rhythm": _("own rhythm"),
}


@dataclass(kw_only=True)
class Entry:
    recommendation: Recommendation
    key: str
    title: str
    pinned: bool = False
    factor: float = 1
    # Names, each with its percentage.
    shares: list[tuple[Any, int]] = field(default_factory=list)
    sources: list[tuple[str, int]] = field(default_factory=list)


@dataclass(kw_only=True)
class Explained:
    name: str
    title: Any
    entries: list[Entry] = field(default_factory=list)
    error: str = ""


def explain(asked: ListRequest) -> Explained:
    explained = Explained(name=asked.list_type.name, title=LIST_NAMES[asked.list_type.name])
    try:
        with savepoint(router.db_for_read(State)):
            explained.entries = _entries(asked)
    except Exception as error:  # Most likely in the shop's own hooks, and what staff came to see.
        logger.exception("The list %s could not be previewed.", asked.list_type.name)
        explained.error = f"{type(error).__name__}: {error}"
    return explained


def _entries(asked: ListRequest) -> list[Entry]:
    shop = get_shop()
    question, reading = prepare(shop, asked)
    arranged = arrange(shop, asked, question, reading)
    entries = []
    for found in arranged.filled.recommendations:
        key = str(getattr(found.item, "pk", found.item))
        entries.append(entry := Entry(recommendation=found, key=key, title=title_of(found.item)))
        if isinstance(arranged.steered, Steered):
            entry.pinned = key in arranged.steered.pinned
            entry.factor = 1 if entry.pinned else arranged.steered.factor(key)
        if isinstance(arranged.ranked, ModelRanker) and reading.snapshot and not entry.pinned:
            why = arranged.ranked.ranking.explain(arranged.ranked.positions[key])
            products = reading.snapshot.keys.products
            entry.shares = _largest(
                [(FAMILIES.get(n, n), share) for n, share in why.shares.items()]
            )
            sources = [(products[at], share) for at, share in why.sources[:SHOWN]]
            entry.sources = _largest([source for source in sources if source[0] != key])
    titles = naming.titles("product", [key for entry in entries for key, _share in entry.sources])
    for entry in entries:
        entry.sources = [(titles[key], share) for key, share in entry.sources]
    return entries


def _largest(shares: list[tuple[Any, float]]) -> list[tuple[Any, int]]:
    largest = sorted(shares, key=lambda pair: -pair[1])[:SHOWN]
    return [(name, round(share * 100)) for name, share in largest if share >= 0.01]
