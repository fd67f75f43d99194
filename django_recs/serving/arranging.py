"""Chooses what a list is filled from: the build or its stand-in, the hold-out, and the rules."""

from dataclasses import dataclass, replace

from django_recs.serving import holdout
from django_recs.serving.ask import Ask
from django_recs.serving.candidates import Built, Candidates, Question
from django_recs.serving.filling import Filled, fill
from django_recs.serving.grouping import Grouping
from django_recs.serving.reading import Events, Reading
from django_recs.serving.rules.limits import LimitedShelf, Limits
from django_recs.serving.rules.ordering import SPARE, Steered
from django_recs.serving.shelf import Shelf
from django_recs.serving.unbuilt import Unbuilt
from django_recs.shop import Shop


@dataclass(slots=True)
class Arranged:
    filled: Filled
    # The list before and after the rules, for whoever must explain it.
    ranked: Candidates
    steered: Candidates


def arrange(shop: Shop, ask: Ask, question: Question, reading: Reading) -> Arranged:
    asked = question
    if holdout.applies(question.name, question.customer):
        question, asked = _for_best_sellers(question, Grouping(shop, reading.snapshot))
    ranked: Candidates
    if reading.snapshot is not None:
        ranked = Built(asked, reading, reading.snapshot)
    else:
        ranked = Unbuilt(shop, asked)
    candidates: Candidates = ranked
    shelf = Shelf(shop, ask.request, question)
    count, depth = ask.offset + ask.limit, 0
    rules = reading.revision.rules
    if rules and (steering := rules.steering(question.name, question.page_products)):
        limits = Limits(steering, question.category)
        candidates = Steered(ranked, question, steering, Grouping(shop, reading.snapshot), limits)
        if shop.schema.category and (steering.caps or steering.categories.blocked):
            shelf = LimitedShelf(shop, ask.request, question, limits)
            depth = candidates.depth_for(count + SPARE)
    # Loaded with the list, the page's products tell REST that they exist at no further query.
    anchors = () if shelf.of_categories else question.anchors
    filled = fill(question, candidates, shelf, count, anchors, depth)
    del filled.recommendations[: ask.offset]
    return Arranged(filled, ranked, candidates)


def _for_best_sellers(question: Question, grouping: Grouping) -> tuple[Question, Question]:
    """The question with what the customer had among the excluded, and a visitor's to rank by."""
    had = set(question.events.bought())
    name = "trending"
    if question.name == "categories":
        name, had = question.name, grouping.all_categories([*had, *question.anchors])
    own = replace(question, excluded=question.excluded | had)
    return own, replace(own, name=name, customer=None, events=Events(), anchors=[])
