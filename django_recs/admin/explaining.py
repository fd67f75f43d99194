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
from django_recs.serving.model_ranker import ModelRanker
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.serving.serve import make_list
from django_recs.shop import title_of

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
class ExplainedItem:
    recommendation: Recommendation
    key: str
    title: str
    pinned: bool = False
    factor: float = 1
    # Names, each with its percentage.
    shares: list[tuple[Any, int]] = field(default_factory=list)
    sources: list[tuple[str, int]] = field(default_factory=list)


@dataclass(kw_only=True)
class ExplainedList:
    name: str
    title: Any
    entries: list[ExplainedItem] = field(default_factory=list)
    error: str = ""


def explain(asked: ListRequest) -> ExplainedList:
    explained = ExplainedList(name=asked.list_type.name, title=LIST_NAMES[asked.list_type.name])
    try:
        with savepoint(router.db_for_read(State)):
            explained.entries = _entries(asked)
    except Exception as error:  # Most likely in the shop's own hooks, and what staff came to see.
        logger.exception("The list %s could not be previewed.", asked.list_type.name)
        explained.error = f"{type(error).__name__}: {error}"
    return explained


def _entries(asked: ListRequest) -> list[ExplainedItem]:
    served, entries = make_list(asked), []
    for found, candidate in zip(served.recommendations, served.candidates, strict=True):
        entries.append(
            entry := ExplainedItem(
                recommendation=found, key=candidate.key, title=title_of(found.item)
            )
        )
        entry.pinned, entry.factor = candidate.is_pinned, candidate.boost
        if isinstance(served.ranker, ModelRanker) and not entry.pinned:
            shares, sources = served.ranker.explain(entry.key)
            entry.shares = _largest([(FAMILIES.get(n, n), share) for n, share in shares.items()])
            entry.sources = _largest([one for one in sources[:SHOWN] if one[0] != entry.key])
    titles = naming.titles("product", [key for entry in entries for key, _share in entry.sources])
    for entry in entries:
        entry.sources = [(titles[key], share) for key, share in entry.sources]
    return entries


def _largest(shares: list[tuple[Any, float]]) -> list[tuple[Any, int]]:
    largest = sorted(shares, key=lambda pair: -pair[1])[:SHOWN]
    return [(name, round(share * 100)) for name, share in largest if share >= 0.01]
