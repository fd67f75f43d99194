"""Walks down the candidates until the list holds enough that the shop may show."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django_recs.db.bulk import KEYS_PER_QUERY
from django_recs.serving.candidates import Candidates, ResolvedRequest
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.shelf import Shelf

# A list gives up after this many products that the queryset holds but is_available refuses.
MAX_REFUSED = 2000
_EVERYTHING = 1 << 30

# For each list, the share of its candidates that the shop showed lately. A shop that hides most
# of its catalogue is asked for more at once, and so still needs one query. Results never vary.
_shown_share: dict[str, float] = {}


@dataclass
class Filled:
    recommendations: list[Recommendation] = field(default_factory=list)
    # Every item that was loaded on the way, by key.
    loaded: dict[str, Any] = field(default_factory=dict)
    # The keys that the list was asked for, with variants rolled up.
    anchors: Collection[str] = ()


def fill(
    question: ResolvedRequest,
    candidates: Candidates,
    shelf: Shelf,
    count: int,
    also_load: Collection[str],
    needed: int = 0,
) -> Filled:
    """``needed`` is how many candidates the rules are known to use up."""
    filled = Filled()
    shown = filled.recommendations
    seen = set(question.excluded)
    size = int((count + 3) / _shown_share.get(question.name, 0.75))
    size = min(max(size, needed), max(count + 3, KEYS_PER_QUERY // 2))
    on_shelf: set[str] | None = None
    walked = refused = rounds = 0
    while len(shown) < count and refused < MAX_REFUSED:
        if rounds == 2:
            # So much is hidden that it is quicker to ask for all that is not.
            on_shelf = shelf.all_keys()
        depth = len(seen) + size if on_shelf is None else _EVERYTHING
        ranked = candidates.top(depth)
        batch = [
            entry
            for entry in ranked
            if entry[0] not in seen and (on_shelf is None or entry[0] in on_shelf)
        ]
        is_last = len(ranked) < depth and len(batch) <= size
        del batch[size:]
        keys = [key for key, _ in batch]
        reasons = candidates.reasons(keys)
        named = [] if shelf.of_categories else [key for _, key in reasons if key is not None]
        filled.loaded |= shelf.load({*keys, *named, *also_load}.difference(filled.loaded))
        for (key, score), (reason, because) in zip(batch, reasons, strict=True):
            walked += 1
            if (item := filled.loaded.get(key)) is None:
                continue
            if not shelf.is_available(item):
                refused += 1
                continue
            named_item = None if shelf.of_categories else filled.loaded.get(because or "")
            shown.append(Recommendation(item=item, score=score, reason=reason, because=named_item))
            if len(shown) == count:
                break
        if is_last:
            break
        seen.update(keys)
        rounds, also_load = rounds + 1, ()
        size = max(size, min(size * 20, KEYS_PER_QUERY // 2))
    if walked:
        share = 0.01 if on_shelf is not None else max(len(shown) / walked, 0.01)
        # Quick to fall and slow to rise: a second query costs more than a few spare items.
        usual = _shown_share.get(question.name, 0.75)
        _shown_share[question.name] = min(share, 0.9 * usual + 0.1 * share)
    return filled
