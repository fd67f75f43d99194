"""Serves a list without counting it, and spells out why each item is there."""

import logging
from dataclasses import dataclass, field
from typing import Any

from django.db import router
from django.utils.translation import gettext

from django_recs.db.guard import savepoint
from django_recs.models import State
from django_recs.serving.candidates import Candidate
from django_recs.serving.model_ranker import ModelRanker
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.serving.serve import make_lists
from django_recs.serving.shared_lists import SharedRanker
from django_recs.shop import title_of
from django_recs.shop.titles import titles

logger = logging.getLogger("django_recs")

# Of the evidence for an item, and of the products behind it, this many are shown.
SHOWN = 3


@dataclass(kw_only=True)
class ExplainedItem:
    """One item of a list, with what the rules did to it and what its score is made of."""

    recommendation: Recommendation
    candidate: Candidate
    title: str
    # Kinds of evidence, and titles of products, each with its percentage.
    shares: list[tuple[str, int]] = field(default_factory=list)
    sources: list[tuple[str, int]] = field(default_factory=list)


def explain(asked: ListRequest) -> dict[str, Any]:
    """The list's type, and either its ``entries`` or the ``error`` that stopped it."""
    try:
        with savepoint(router.db_for_read(State)):
            return {"type": asked.list_type, "entries": _entries(asked)}
    except Exception as error:  # Most likely in the shop's own hooks, and what staff came to see.
        logger.exception("The list %s could not be previewed.", asked.list_type.name)
        return {"type": asked.list_type, "error": f"{type(error).__name__}: {error}"}


def _entries(asked: ListRequest) -> list[ExplainedItem]:
    (served,), entries = make_lists([asked]), []
    for found, candidate in zip(served.recommendations, served.candidates, strict=True):
        entry = ExplainedItem(recommendation=found, candidate=candidate, title=title_of(found.item))
        if isinstance(served.ranker, ModelRanker | SharedRanker) and not candidate.is_pinned:
            shares, sources = served.ranker.explain(candidate.key)
            entry.shares = _largest([(gettext(family), share) for family, share in shares.items()])
            entry.sources = _largest([one for one in sources[:SHOWN] if one[0] != candidate.key])
        entries.append(entry)
    names = titles("product", [key for entry in entries for key, _share in entry.sources])
    for entry in entries:
        entry.sources = [(names[key], share) for key, share in entry.sources]
    return entries


def _largest(shares: list[tuple[str, float]]) -> list[tuple[str, int]]:
    largest = sorted(shares, key=lambda pair: -pair[1])[:SHOWN]
    return [(name, round(share * 100)) for name, share in largest if share >= 0.01]
