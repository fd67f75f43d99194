"""Rules that keep a list sensible. They come after the scorer, so hold whatever it has learnt."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats
from django_recs.engine.data.packing import LINK, POSITION_SHIFT, TAG_MASK, TAGS, Graph
from django_recs.engine.features.caller import Caller
from django_recs.engine.ranking.results import Picks

# By a link's tag: whether it rests on the orders of one or two buyers.
RESTS_ON_FEW = (TAGS.graph == Graph.SAME_ORDER) & ~TAGS.is_repeated
# What is left of a score that must stay just under another.
JUST_UNDER = 0.99
# A product in this share of all orders meets every other again and again, which proves nothing.
EVERYWHERE = 0.15
# Among this many buyers of a product, one or two are an exception.
ESTABLISHED_BUYERS = 5
# Alternatives whose scores differ by less than about a fifth count as equally good.
STEPS_PER_DOUBLING = 4


def evidence_first(picks: Picks, caller: Caller, anchor_rows: Iterable[bytes]) -> Picks:
    """Puts what is often bought with the page's products above what seldom or never was.

    A best seller that many bought with them, though no more than by chance, keeps its place.
    """
    links = np.frombuffer(b"".join(anchor_rows), LINK).astype(np.intp)
    links = links[links >> POSITION_SHIFT < caller.items.size]
    targets, tags = links >> POSITION_SHIFT, links & TAG_MASK

    def linked(by_tag: NDArray[np.bool_]) -> NDArray[np.bool_]:
        found = np.zeros(caller.items.size, np.bool_)
        found[targets[by_tag[tags]]] = True
        return found

    often, items, scores = linked(TAGS.is_often), picks.items, picks.scores
    repeated = linked(TAGS.is_repeated)[items]
    stays = often[items] | (repeated & (caller.catalogue.order_share[items] < EVERYWHERE))
    lowest = scores[often[items]].min(initial=np.inf)
    # A companion that sells slowly may not have been a candidate. It comes last of its kind.
    often[items] = False
    missed = often.nonzero()[0]
    missed = missed[caller.allowed.allows(missed) & caller.items.eligible[missed]]
    if np.isinf(lowest) and not len(missed):
        return _no_lead_by_a_few_orders(picks, caller, linked(RESTS_ON_FEW)[items] & ~repeated)
    lowest = min(lowest, np.float32(1))
    sunk = scores * min(1, JUST_UNDER * lowest / scores[~stays].max(initial=1e-30))
    scores = np.concatenate([np.where(stays, scores, sunk), np.full(len(missed), lowest)])
    return replace(
        picks,
        items=np.concatenate([items, missed]),
        scores=(scores / scores.max()).astype(np.float32),
        leading=int((scores >= lowest).sum()),
    )


def _no_lead_by_a_few_orders(picks: Picks, caller: Caller, linked: NDArray[np.bool_]) -> Picks:
    """Anyone can place two orders, so they must not win the first place on a product's page.

    A product that is linked by so few leads only if it sells as well as the best of the others.
    """
    anchors = caller.profile.items[caller.profile.anchor]
    if linked.all() or caller.items.buyers[anchors].max() < ESTABLISHED_BUYERS:
        return picks
    trending = caller.items.trending[picks.items]
    may_lead = ~linked | (trending >= trending[(picks.scores * ~linked).argmax()])
    scores = picks.scores.copy()
    leader = (scores * may_lead).argmax()
    if scores[leader] < scores.max():
        scores *= JUST_UNDER
        scores[leader] = picks.scores.max()
    return replace(picks, scores=scores)


def take_turns(picks: Picks, anchor: int) -> Picks:
    """Of equally good alternatives, those that follow the anchor in the catalogue come first.

    Each product's page then shows different ones, and the same ones at every request.
    """
    steps = np.rint(np.log2(picks.scores) * STEPS_PER_DOUBLING)
    scores: Floats = np.exp2(steps / STEPS_PER_DOUBLING)
    order = (picks.items < anchor).argsort(kind="stable")
    return replace(picks, items=picks.items[order], scores=scores[order])
