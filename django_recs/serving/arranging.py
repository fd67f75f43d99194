"""Chooses what a list is filled from: the build or its stand-in, the hold-out, and the rules."""

from dataclasses import dataclass, replace

from django_recs.serving import holdout
from django_recs.serving.candidates import Candidates, ModelRanker, ResolvedRequest
from django_recs.serving.filling import Filled, fill
from django_recs.serving.grouping import Grouping
from django_recs.serving.reading import Events, ServingState
from django_recs.serving.request import ListRequest
from django_recs.serving.rules.limits import LimitedShelf, Limits
from django_recs.serving.rules.ordering import SPARE, Steered
from django_recs.serving.shelf import Shelf
from django_recs.serving.unbuilt import FallbackRanker
from django_recs.shop import Shop


@dataclass(slots=True)
class Arranged:
    filled: Filled
    # The list before and after the rules, for whoever must explain it.
    ranked: Candidates
    steered: Candidates


def arrange(
    shop: Shop, wanted: ListRequest, question: ResolvedRequest, reading: ServingState
) -> Arranged:
    asked = question
    if holdout.applies(question.name, question.customer):
        question, asked = _for_best_sellers(question, Grouping(shop, reading.snapshot))
    ranked: Candidates
    if reading.snapshot is not None:
        ranked = ModelRanker(asked, reading, reading.snapshot)
    else:
        ranked = FallbackRanker(shop, asked)
    candidates: Candidates = ranked
    shelf = Shelf(shop, wanted.request, question)
    count, depth = wanted.offset + wanted.limit, 0
    rules = reading.revision.rules
    if rules and (steering := rules.steering(question.name, question.page_products)):
        limits = Limits(steering, question.category)
        candidates = Steered(ranked, question, steering, Grouping(shop, reading.snapshot), limits)
        if shop.schema.category and (steering.caps or steering.categories.blocked):
            shelf = LimitedShelf(shop, wanted.request, question, limits)
            depth = candidates.depth_for(count + SPARE)
    # Loaded with the list, the page's products tell REST that they exist at no further query.
    anchors = () if shelf.of_categories else question.anchors
    filled = fill(question, candidates, shelf, count, anchors, depth)
    del filled.recommendations[: wanted.offset]
    return Arranged(filled, ranked, candidates)


def _for_best_sellers(
    question: ResolvedRequest, grouping: Grouping
) -> tuple[ResolvedRequest, ResolvedRequest]:
    """The question with what the customer had among the excluded, and a visitor's to rank by."""
    had = set(question.events.bought())
    name = "trending"
    if question.name == "categories":
        name, had = question.name, grouping.all_categories([*had, *question.anchors])
    own = replace(question, excluded=question.excluded | had)
    return own, replace(own, name=name, customer=None, events=Events(), anchors=[])
