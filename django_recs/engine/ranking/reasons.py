"""Says why an item is on a list. It reads the stored links, so no learnt weight can make it lie."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Indices
from django_recs.engine.data.clock import DAY
from django_recs.engine.data.packing import (
    LINK,
    POSITION_SHIFT,
    PURCHASE_GRAPHS,
    TAG_MASK,
    TAGS,
    Graph,
)
from django_recs.engine.features.caller import Caller
from django_recs.engine.ranking import codes

# Texts with a lower cosine share only a word that says little, such as "set" or "vintage".
ALIKE = 0.2

# By a link's tag: what it proves, and how much it adds to the case for its source.
IS_TEXT = TAGS.graph == Graph.SIMILAR_TEXT
IS_ALIKE = IS_TEXT & (TAGS.strength >= ALIKE)
IS_VISIT = TAGS.graph == Graph.SAME_VISIT
IS_PURCHASE = PURCHASE_GRAPHS[TAGS.graph]
SUPPORT = TAGS.strength * np.where(IS_TEXT, 0.1 * IS_ALIKE, 1)
CATEGORY_SUPPORT = 0.01


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an item is on a list, as a code that the shop turns into words."""

    code: str
    # The position of the product that the reason names.
    because: int | None = None


class Reasons:
    """The reasons of one list.

    ``rows`` are those of the caller's products that may be named. ``liked`` are the items that
    similar customers bought.
    """

    def __init__(self, caller: Caller, rows: Mapping[int, bytes], liked: Indices) -> None:
        self._caller, self._rows, self._liked = caller, rows, liked
        self._products = np.fromiter(rows, np.intp, len(rows))

    def of(self, items: Indices) -> list[Reason]:
        """For each item, the strongest claim that is true."""
        found = self._linked(items) if self._rows else {}
        for item, code in self._own(items).items():
            if item not in found or found[item].code != codes.BOUGHT_TOGETHER:
                found[item] = Reason(code)
        if len(found) < len(items):
            others = zip(items.tolist(), self._unlinked(items), strict=True)
            return [found.get(item) or Reason(code) for item, code in others]
        return [found[item] for item in items.tolist()]

    def sources(self, item: int) -> list[tuple[int, float]]:
        """The caller's products behind an item, with their shares. The reason names the first."""
        if not self._rows:
            return []
        support = self._support(np.array([item]))[0][:, 0]
        order = np.argsort(-support, kind="stable")[: np.count_nonzero(support)]
        return [(int(self._products[row]), float(support[row] / support.sum())) for row in order]

    def _own(self, items: Indices) -> dict[int, str]:
        """Those that the caller has bought or looked at, which is reason enough."""
        caller, history = self._caller, self._caller.history
        if caller.list_type.holds_categories or not (
            caller.list_type.may_repeat or history.kind.any()
        ):
            return {}
        bought, seen = set(history.purchases().item.tolist()), set(history.item.tolist())
        return {
            item: codes.BUY_AGAIN if item in bought else codes.RECENTLY_VIEWED
            for item in seen.intersection(items.tolist())
        }

    def _linked(self, items: Indices) -> dict[int, Reason]:
        items = np.sort(items)
        support, claims = self._support(items)
        profile, rows, found = self._caller.profile, support.argmax(axis=0), {}
        entries = profile.items.searchsorted(self._products[rows])
        anchor, bought = profile.anchor[entries].tolist(), profile.bought[entries].tolist()
        for column in np.flatnonzero(support.any(axis=0)).tolist():
            code = codes.BECAUSE_YOU_BOUGHT if bought[column] else codes.BECAUSE_YOU_VIEWED
            if anchor[column]:
                code = next(code for code, holds in claims.items() if holds[rows[column], column])
            found[items.item(column)] = Reason(code, self._products.item(rows[column]))
        return found

    def _support(self, items: Indices) -> tuple[NDArray[np.float64], dict[str, NDArray[np.bool_]]]:
        """How strongly each source speaks for each item, and what may be said of an anchor.

        Every array has the shape (sources, items). The claims come best first.
        """
        caller, shape = self._caller, (len(self._products), len(items))
        entries = caller.profile.items.searchsorted(self._products)
        anchor = caller.profile.anchor[entries, None]
        cells, tags = self._links_to(items)

        def total(by_tag: NDArray[np.generic]) -> NDArray[np.float64]:
            totals = np.bincount(cells, by_tag.take(tags), shape[0] * shape[1])
            return totals.astype(np.float64, copy=False).reshape(shape)

        support = total(SUPPORT) * (caller.profile.weights[entries, None] + anchor)
        if not anchor.any():
            return support, {}
        same_category = caller.catalogue.memberships.share_category(self._products, items) & anchor
        similar = {codes.SIMILAR: (total(IS_ALIKE) > 0) | same_category}
        same_buyers = {codes.SAME_BUYERS: total(IS_PURCHASE) > 0}
        viewed = {codes.VIEWED_TOGETHER: total(IS_VISIT) > 0}
        if caller.list_type.finds_alternatives:
            claims = similar | viewed | same_buyers
        else:
            often = {codes.BOUGHT_TOGETHER: total(TAGS.is_often) > 0}
            claims = often | same_buyers | similar | viewed
        support += CATEGORY_SUPPORT * same_category
        support *= ~anchor | np.any(list(claims.values()), axis=0)
        # An anchor that earns the list's best claim is named before any other source.
        best = next(iter(claims.values())) & anchor
        return support * (best | ~best.any(axis=0)), claims

    def _links_to(self, items: Indices) -> tuple[Indices, Indices]:
        """Each link to one of the ascending items: its cell in (sources, items), and its tag."""
        known, rows = self._caller.items, self._rows.values()
        links = np.frombuffer(b"".join(rows), LINK)
        # A row may be newer than the trends. Its links past their end fall on the spare flag.
        wanted = np.zeros(known.size + 1, np.bool_)
        wanted[items] = True
        found = wanted.take(links >> POSITION_SHIFT, mode="clip").nonzero()[0]
        links = links[found].astype(np.intp)
        targets, tags = links >> POSITION_SHIFT, links & TAG_MASK
        sources = np.cumsum([len(row) >> 2 for row in rows]).searchsorted(found, "right")
        # No purchase may speak for a product with one buyer.
        usable = known.eligible[targets] | ~IS_PURCHASE[tags]
        return (sources * len(items) + items.searchsorted(targets))[usable], tags[usable]

    def _unlinked(self, items: Indices) -> list[str]:
        caller = self._caller
        true_of = {
            # Embeddings learn from views too, so they may like what nobody has bought.
            codes.CUSTOMERS_LIKE_YOU: set(self._liked[caller.items.eligible[self._liked]].tolist()),
            codes.TRENDING: set(items[is_selling(caller, items)].tolist()),
            codes.POPULAR: set(items[caller.items.popular[items]].tolist()),
        }
        return [
            next((code for code, found in true_of.items() if item in found), codes.SUGGESTED)
            for item in items.tolist()
        ]


def is_selling(caller: Caller, items: Indices | slice) -> NDArray[np.bool_]:
    """Whether each item sold lately, by the calendar: a quiet shop's own clock stands still."""
    oldest = -caller.catalogue.clock.day(caller.query.now - codes.SELLING_DAYS * DAY)
    return (caller.items.last_sale_age[items] <= oldest) & caller.items.eligible[items]
