"""Rules that keep a list sensible. They come after the scorer, so hold whatever it has learnt."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.packing import LINK, POSITION_SHIFT, TAG_MASK, TAGS, Graph
from django_recs.engine.features.caller import Caller
from django_recs.engine.ranking.results import Picks

# What is left of a score that must stay just under another.
JUST_UNDER = 0.99
# Among this many buyers of a product, one or two are an exception.
ESTABLISHED_BUYERS = 5
# Alternatives whose scores differ by less than about a fifth count as equally good.
STEPS_PER_DOUBLING = 4


def evidence_first(picks: Picks, caller: Caller, anchor_rows: Iterable[bytes]) -> Picks:
    """Puts what is often bought with the page's products above everything else."""
    links = np.frombuffer(b"".join(anchor_rows), LINK).astype(np.intp)
    links = links[links >> POSITION_SHIFT < caller.items.size]
    targets, tags = links >> POSITION_SHIFT, links & TAG_MASK
    marked = np.zeros(caller.items.size, np.bool_)
    often = targets[TAGS.is_often[tags]]
    marked[often[caller.allowed.allows(often) & caller.items.eligible[often]]] = True
    if not marked.any():
        marked[targets[TAGS.graph[tags] == Graph.SAME_ORDER]] = True
        return _no_lead_by_a_few_orders(picks, caller, marked[picks.items])
    leads = marked[picks.items]
    # A companion that sells slowly may not have been a candidate. It comes last of its kind.
    marked[picks.items] = False
    missed = marked.nonzero()[0]
    lowest = picks.scores[leads].min(initial=1)
    others = picks.scores * min(1, JUST_UNDER * lowest / picks.scores[~leads].max(initial=1e-30))
    scores = np.concatenate([np.where(leads, picks.scores, others), np.full(len(missed), lowest)])
    return replace(
        picks,
        items=np.concatenate([picks.items, missed]),
        scores=(scores / scores.max()).astype(np.float32),
        leading=int(leads.sum()) + len(missed),
    )


def _no_lead_by_a_few_orders(picks: Picks, caller: Caller, linked: Indices) -> Picks:
    """Anyone can place two orders, so they must not win the first place on a product's page.

    A product that is linked, but not often, leads only if it sells as well as the runner-up
    that has no link.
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
