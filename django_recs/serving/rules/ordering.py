"""Puts a list's candidates in the order that pins and boosts ask for, less those left out."""

import math
from collections.abc import Iterator
from itertools import chain, islice

from django_recs.engine.ranking import codes
from django_recs.serving.candidates import Candidate
from django_recs.serving.categories import CategoryIndex
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.rules.book import LIFT_DEPTH, RuleEffects


def in_rule_order(
    candidates: Iterator[Candidate],
    effects: RuleEffects,
    index: CategoryIndex,
    resolved: ResolvedRequest,
) -> Iterator[Candidate]:
    """Each step is lazy, so the rules look only at as many candidates as the list needs."""
    if effects.category_boosts or effects.pinned_categories:
        candidates = _with_categories(candidates, index, LIFT_DEPTH)
    if effects.boosts or effects.category_boosts:
        candidates = _boosted(candidates, effects)
    if effects.has_pins:
        candidates = _pinned_first(candidates, effects, index, brings_new=resolved.takes_any_item)
    if effects.has_limits:
        is_unblocked = effects.blocked_categories.isdisjoint
        candidates = _with_categories(candidates, index, 40)
        candidates = (one for one in candidates if is_unblocked(one.categories))
    if (only := resolved.narrowing.only) is not None:
        candidates = (one for one in candidates if one.key in only)
    excluded, blocked = resolved.excluded, effects.blocked
    return (one for one in candidates if one.key not in excluded and one.key not in blocked)


def _with_categories(
    candidates: Iterator[Candidate], index: CategoryIndex, size: int
) -> Iterator[Candidate]:
    while batch := list(islice(candidates, size)):
        categories = index.of([candidate.key for candidate in batch])
        for candidate in batch:
            candidate.categories = categories[candidate.key]
        yield from batch
        size *= 4


def _boosted(candidates: Iterator[Candidate], effects: RuleEffects) -> Iterator[Candidate]:
    best = list(islice(candidates, LIFT_DEPTH))
    for candidate in best:
        by_rule: dict[int, float] = {}
        for category in candidate.categories:
            by_rule.update(effects.category_boosts.get(category, ()))
        candidate.boost = math.prod(by_rule.values(), start=effects.boosts.get(candidate.key, 1))
        candidate.score *= candidate.boost
    return chain(sorted(best, key=lambda candidate: -candidate.score), candidates)


def _pinned_first(
    candidates: Iterator[Candidate], effects: RuleEffects, index: CategoryIndex, *, brings_new: bool
) -> Iterator[Candidate]:
    """Pinned items, then each pinned category. Without ``brings_new``, pins only lift."""
    best = list(
        islice(candidates, LIFT_DEPTH if effects.pinned_categories or not brings_new else 1)
    )
    listed = {candidate.key: candidate for candidate in best}
    groups = [iter(effects.pinned)]
    for category in effects.pinned_categories:
        groups.append(iter([one.key for one in best if category in one.categories]))
        groups.append(index.members(category) if brings_new else iter(()))
    pinned = set()
    for key in chain.from_iterable(groups):
        if key not in pinned and (brings_new or key in listed):
            pinned.add(key)
            reason = (codes.FEATURED, None) if brings_new else listed[key].reason
            yield Candidate(key, best[0].score if best else 1.0, reason, is_pinned=True)
    yield from (one for one in chain(best, candidates) if one.key not in pinned)
