"""Walks down the candidates until the list holds enough that the shop may show."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django_recs.db.bulk import KEYS_PER_QUERY
from django_recs.serving.candidates import Candidate, KeyedReason
from django_recs.serving.fallback_ranker import FallbackRanker
from django_recs.serving.model_ranker import ModelRanker
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.resolving import ResolvedRequest
from django_recs.serving.rules.limits import CategoryLimits
from django_recs.serving.visibility import VisibleItems

# A list gives up after this many products that the queryset holds but is_available refuses.
MAX_REFUSED = 2000
MAX_BATCH = KEYS_PER_QUERY // 2

# For each list, the share of its candidates that the shop showed lately. A shop that hides most
# of its catalogue is asked for more at once, and so still needs one query. Results never vary.
_shown_share: dict[str, float] = {}


@dataclass(kw_only=True)
class ServedList:
    """A list, and what REST and the console need to know of how it was made."""

    recommendations: list[Recommendation] = field(default_factory=list)
    # One for each recommendation.
    candidates: list[Candidate] = field(default_factory=list)
    ranker: ModelRanker | FallbackRanker | None = None
    # The keys of the products that steered it, with variants rolled up.
    anchors: list[str] = field(default_factory=list)
    # Every item that was loaded on the way, by key.
    loaded: dict[str, Any] = field(default_factory=dict)


def fill(
    resolved: ResolvedRequest,
    ranker: ModelRanker | FallbackRanker,
    candidates: Iterator[Candidate],
    visible: VisibleItems,
    limits: CategoryLimits,
    count: int,
) -> ServedList:
    """Loads the candidates in growing batches. The first is nearly always enough."""
    list_type = resolved.list_type
    served = ServedList(ranker=ranker, anchors=resolved.anchors)
    shown, loaded = served.recommendations, served.loaded
    usual_share = _shown_share.get(list_type.name, 0.75)
    size = max(count + 3, min(int((count + 3) / usual_share), MAX_BATCH))
    # Loaded with the list, the page's products tell REST that they exist at no further query.
    named = set() if list_type.holds_categories else set(served.anchors)
    hidden = refused = rounds = 0
    while len(shown) < count and refused < MAX_REFUSED:
        if not (batch := limits.next_batch(candidates, size)):
            break
        if rounds == 2:
            # So much is hidden that it is quicker to ask for all that is not.
            all_keys = visible.all_keys()
            candidates = (candidate for candidate in candidates if candidate.key in all_keys)
        reasons = _reasons(resolved, ranker, batch)
        named.update(key for _, key in reasons if key is not None)
        loaded |= visible.load(named.union(one.key for one in batch).difference(loaded))
        for candidate, (reason, because) in zip(batch, reasons, strict=True):
            if (item := loaded.get(candidate.key)) is None:
                hidden += 1
            elif not visible.is_available(item):
                refused += 1
            elif limits.take(candidate, visible.categories_of(item)):
                served.candidates.append(candidate)
                product = loaded.get(because or "")
                shown.append(
                    Recommendation(item=item, score=candidate.score, reason=reason, because=product)
                )
                if len(shown) == count:
                    break
        rounds, size = rounds + 1, max(size, min(size * 20, MAX_BATCH))
    if walked := len(shown) + hidden + refused:
        share = 0.01 if rounds > 2 else max(len(shown) / walked, 0.01)
        # Quick to fall and slow to rise: a second query costs more than a few spare items.
        _shown_share[list_type.name] = min(share, 0.9 * usual_share + 0.1 * share)
    return served


def _reasons(
    resolved: ResolvedRequest, ranker: ModelRanker | FallbackRanker, batch: list[Candidate]
) -> list[KeyedReason]:
    """A pin is its own reason, unless it only lifts one of the customer's own products."""
    pins_feature = resolved.list_type.finds_new_items
    ranked = [one.key for one in batch if not (one.is_pinned and pins_feature)]
    reasons = dict(zip(ranked, ranker.reasons(ranked), strict=True))
    found = [reasons.get(one.key, ("featured", None)) for one in batch]
    return [(code, None) for code, _ in found] if resolved.list_type.holds_categories else found
