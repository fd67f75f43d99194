"""Places every product of a selection, also those that sales say nothing about."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from django_recs.engine.ranking import codes
from django_recs.lists import ListType
from django_recs.serving.candidates import Candidate, CandidateSource, KeyedReason, give_reasons
from django_recs.serving.filling import ServedList
from django_recs.serving.likeness import Likeness
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.visibility import VisibleItems

# The ranker's order holds until this many in a row have nothing to do with the caller.
UNLINKED_RUN = 30
# Beside likeness to the caller's products, which goes up to one, sales count for this much.
SALES_WEIGHT = 0.05
NO_EVIDENCE: KeyedReason = (codes.SUGGESTED, None)
BY_SALES_ALONE = (codes.TRENDING, codes.POPULAR, codes.SUGGESTED)


def whole_selection(
    ranked: Iterator[Candidate],
    ranker: CandidateSource,
    resolved: ResolvedRequest,
    list_type: ListType,
    likeness: Likeness,
) -> Iterator[Candidate]:
    """First what is linked to the caller, as ranked. Then the rest, the most alike first."""
    selection, only = resolved.narrowing.selection or [], resolved.narrowing.only
    if only is None:
        placed = _then_unsold(ranked, resolved, likeness)
    else:
        placed = _placed((one for one in ranked if one.key in only), ranker, resolved, likeness)
    if list_type.ranks != "given products":
        return (one for one in placed if not likeness.rides_along(one.key))
    order = {key: place for place, key in enumerate(selection)}
    candidates, purchases = list(placed), Counter(resolved.activity.bought())
    best = max((one.score for one in candidates), default=0) or 1
    for one in candidates:
        # Rounded, so that equal products tie whatever the order of the arithmetic.
        one.score = float(f"{one.score:.5g}")
        if one.key in purchases:
            one.reason = (codes.BUY_AGAIN, None)
            if purchases[one.key] > 1:  # What the customer has come back for leads.
                one.score = purchases[one.key] * best
    return iter(sorted(candidates, key=lambda one: (-one.score, order[one.key])))


def add_left_out(served: ServedList, given: Sequence[str], visible: VisibleItems) -> None:
    """What a list would not recommend still belongs on a category page, at its end."""
    shown = {candidate.key for candidate in served.candidates}
    visible.load(left_out := [key for key in given if key not in shown])
    for key in left_out:
        if (item := visible.listable(key)) is not None:
            served.candidates.append(Candidate(key, 0.0, NO_EVIDENCE))
            served.recommendations.append(
                Recommendation(item=item, score=0.0, reason=codes.SUGGESTED)
            )


def _placed(
    ranked: Iterator[Candidate],
    ranker: CandidateSource,
    resolved: ResolvedRequest,
    likeness: Likeness,
) -> Iterator[Candidate]:
    done: set[str] = set()
    waiting: list[Candidate] = []
    ceiling = 1.0
    while len(waiting) < UNLINKED_RUN and (batch := list(islice(ranked, UNLINKED_RUN))):
        give_reasons(batch, ranker)
        for one in batch:
            waiting.append(one)
            if one.reason and one.reason[0] not in BY_SALES_ALONE:
                yield from (linked := waiting)
                done.update(candidate.key for candidate in linked)
                waiting, ceiling = [], min(one.score / 2, 1)
    sold = {one.key: one for one in chain(waiting, ranked)}
    unsold = (key for key in resolved.narrowing.selection or () if key not in sold)
    rest = [*sold.values(), *(Candidate(key, 0, NO_EVIDENCE) for key in unsold if key not in done)]
    yield from _by_likeness(rest, ceiling, resolved, likeness)


def _then_unsold(
    ranked: Iterator[Candidate], resolved: ResolvedRequest, likeness: Likeness
) -> Iterator[Candidate]:
    """For a selection that is known only in part."""
    unsold, ceiling = dict.fromkeys(resolved.narrowing.selection or ()), 1.0
    for one in ranked:
        unsold.pop(one.key, None)
        ceiling = min(ceiling, one.score)
        yield one
    rest = [Candidate(key, 0, NO_EVIDENCE) for key in unsold]
    yield from _by_likeness(rest, ceiling, resolved, likeness)


def _by_likeness(
    rest: list[Candidate], ceiling: float, resolved: ResolvedRequest, likeness: Likeness
) -> list[Candidate]:
    """Scores them anew, below ``ceiling``, by likeness to the page's and the caller's products."""
    own = list(dict.fromkeys([*resolved.anchors, *resolved.activity.latest_first()]))
    best_sales = max((one.score for one in rest), default=0) or 1
    nearest = likeness.nearest([candidate.key for candidate in rest], own)
    for one, (alike, source) in zip(rest, nearest, strict=True):
        one.score = ceiling * (alike + SALES_WEIGHT * one.score / best_sales + 1e-6) / 2
        one.reason = (codes.SIMILAR, source) if source else one.reason
    return sorted(rest, key=lambda one: -one.score)
