"""The fixed ranking rules. They come after the scorer, so hold whatever it has learnt."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Floats, Indices
from django_recs.engine.data.arrays import scaled
from django_recs.engine.data.packing import LINK, POSITION_SHIFT, TAG_MASK, TAGS, Graph
from django_recs.engine.features.profile import Caller
from django_recs.engine.labels import ESTABLISHED_BUYERS
from django_recs.engine.ranking.ordering import Picks
from django_recs.engine.ranking.reasons import IS_ALIKE, IS_PURCHASE, IS_VISIT

# By a link's tag: whether it rests on the orders of one or two buyers.
RESTS_ON_FEW = (TAGS.graph == Graph.SAME_ORDER) & ~TAGS.is_repeated
# What is left of a score that must stay just under another.
JUST_UNDER = 0.99
# A product in this share of all orders meets every other again and again, which proves nothing.
EVERYWHERE = 0.15
# Of more companions than this none stands out, and a customer's own taste says more.
FEW_COMPANIONS = 5
# So many like products lead the page of one that no purchase links to anything.
LOOKALIKES = 4
# Alternatives whose scores differ by less than about a fifth count as equally good.
STEPS_PER_DOUBLING = 4


class StoredLinks:
    """The stored links from some of the caller's products."""

    def __init__(self, caller: Caller, rows: Iterable[bytes]) -> None:
        links = np.frombuffer(b"".join(rows), LINK).astype(np.intp)
        self._size = caller.items.size
        links = links[links >> POSITION_SHIFT < self._size]
        self._targets, self._tags = links >> POSITION_SHIFT, links & TAG_MASK

    def lead_to(self, by_tag: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each item of the catalogue: whether a link of this kind leads to it."""
        found = np.zeros(self._size, np.bool_)
        found[self._targets[by_tag[self._tags]]] = True
        return found


def for_a_page(picks: Picks, caller: Caller, anchor_rows: Mapping[int, bytes]) -> Picks:
    """Applies the rules to a list that has a product or a cart."""
    links = StoredLinks(caller, anchor_rows.values())
    if caller.list_type.finds_alternatives:
        picks = _take_turns(picks, next(iter(anchor_rows)))
        return _no_lead_by_a_few_orders(picks, caller, links)
    often = (links.lead_to(TAGS.is_often) & caller.items.eligible).nonzero()[0]
    often, has_history = often[caller.allowed.allows(often)], not caller.profile.anchor.all()
    if len(often) and (len(often) <= FEW_COMPANIONS or not has_history):
        return _companions_first(picks, caller, links, often)
    if not (has_history or links.lead_to(IS_PURCHASE).any()):
        return _lookalikes_first(picks, caller, links)
    return _no_lead_by_a_few_orders(picks, caller, links)


def for_a_visit(picks: Picks, caller: Caller, rows: Mapping[int, bytes]) -> Picks:
    """Applies the rules to the list of someone who has only looked at products."""
    links = StoredLinks(caller, rows.values())
    if links.lead_to(IS_PURCHASE).any() or not links.lead_to(IS_VISIT).any():
        return picks
    return _lookalikes_first(picks, caller, links)


def _companions_first(picks: Picks, caller: Caller, links: StoredLinks, often: Indices) -> Picks:
    """Puts what is often bought with the page's products above what seldom or never was.

    A best seller that many bought with them, though no more than by chance, keeps its place. So
    does what the caller has bought or looked at.
    """
    items, scores = picks.items, picks.scores
    is_often = _among(items, often, caller)
    lowest = scores[is_often].min(initial=1)
    stays = links.lead_to(TAGS.is_repeated)[items]
    stays &= caller.catalogue.order_share[items] < EVERYWHERE
    stays |= is_often | _among(items, caller.profile.items, caller)
    sunk = scores * min(1, JUST_UNDER * lowest / scores[~stays].max(initial=1e-30))
    # A companion that sells slowly may not have been a candidate. It comes last of its kind.
    missed = often[~_among(often, items, caller)]
    scores = np.concatenate([np.where(stays, scores, sunk), np.full(len(missed), lowest)])
    return replace(
        picks,
        items=np.concatenate([items, missed]),
        scores=(scores / scores.max()).astype(np.float32),
        leading=int((scores >= lowest).sum()),
    )


def _lookalikes_first(picks: Picks, caller: Caller, links: StoredLinks) -> Picks:
    """Where no purchase links to anything: first what was viewed together, then what is similar.

    Weights that were learnt from purchases would show the same best sellers every time.
    """
    memberships, viewed = caller.catalogue.memberships, links.lead_to(IS_VISIT)
    alike = viewed | links.lead_to(IS_ALIKE)
    for category in set(memberships.main[caller.profile.items].tolist()) - {memberships.none}:
        alike[memberships.members(category)] = True
    alike[caller.profile.items] = False
    found = (alike & caller.items.known_to_many).nonzero()[0]
    found = found[caller.allowed.allows(found)]
    found = found[np.lexsort((caller.items.trend_rank[found], ~viewed[found]))[:LOOKALIKES]]
    rest = ~_among(picks.items, found, caller)
    # What the caller has looked at keeps its place.
    own = _among(picks.items, caller.profile.items, caller)
    others = scaled(picks.scores) / np.where(own, 1, 2)
    scores = np.concatenate([np.linspace(JUST_UNDER, 0.5, len(found), False), others[rest]])
    return replace(
        picks,
        items=np.concatenate([found, picks.items[rest]]),
        scores=(scores / scores.max(initial=1e-30)).astype(np.float32),
    )


def _no_lead_by_a_few_orders(picks: Picks, caller: Caller, links: StoredLinks) -> Picks:
    """Anyone can place two orders, so they must not win the first place on a product's page.

    A product that is linked by so few leads only if it is popular, and now sells as well as the
    best of the others.
    """
    items, buyers = picks.items, caller.items.buyers
    anchors = caller.profile.items[caller.profile.anchor]
    linked = (links.lead_to(RESTS_ON_FEW) & ~links.lead_to(TAGS.is_repeated))[items]
    linked &= ~_among(items, caller.profile.items, caller)
    if caller.list_type.finds_alternatives:
        linked &= ~links.lead_to(IS_ALIKE | IS_VISIT)[items]
        linked &= ~caller.catalogue.memberships.share_category(anchors, items).any(axis=0)
    if not linked.any() or buyers[anchors].max() < ESTABLISHED_BUYERS:
        return picks
    if linked.all():
        selling = caller.allowed.trending(len(items) + 1)
        first = selling[~_among(selling, items, caller)][:1]
        scores = np.concatenate([picks.scores.max(keepdims=True)[: len(first)], picks.scores])
        return replace(picks, items=np.concatenate([first, items]), scores=scores)
    trending = caller.items.trending[items]
    sells = trending >= trending[(picks.scores * ~linked).argmax()]
    leader = (picks.scores * (~linked | sells & caller.items.popular[items])).argmax()
    if leader == picks.scores.argmax():
        return picks
    scores = picks.scores * JUST_UNDER
    scores[leader] = picks.scores.max()
    return replace(picks, scores=scores)


def _among(items: Indices, others: Indices, caller: Caller) -> NDArray[np.bool_]:
    """As ``np.isin``, but several times as fast."""
    flags = np.zeros(caller.items.size, np.bool_)
    flags[others] = True
    return flags[items]


def _take_turns(picks: Picks, anchor: int) -> Picks:
    """Of equally good alternatives, those that follow the anchor in the catalogue come first.

    Each product's page then shows different ones, and the same ones at every request.
    """
    steps = np.rint(np.log2(picks.scores) * STEPS_PER_DOUBLING)
    scores: Floats = np.exp2(steps / STEPS_PER_DOUBLING)
    order = (picks.items < anchor).argsort(kind="stable")
    return replace(picks, items=picks.items[order], scores=scores[order])
