"""A query, read against one build: who asks, and what their list may hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Indices, Query
from django_recs.engine.data.arrays import best
from django_recs.engine.features.catalogue import BuiltCatalogue, BuiltItems
from django_recs.engine.features.profile import AgedHistory, Profile
from django_recs.engine.tasks import task_of

MAX_SOURCES = 32
# Enough for a view of a few minutes ago to come before any purchase.
CONTEXT_WORTH = 20


@dataclass(frozen=True, kw_only=True)
class AllowedItems:
    """The items that a list may hold."""

    items: BuiltItems
    excluded: Indices
    # One flag for each item of the catalogue; None for all.
    within: NDArray[np.bool_] | None

    def allows(self, candidates: Indices) -> NDArray[np.bool_]:
        return self._flags[candidates]

    @cached_property
    def _flags(self) -> NDArray[np.bool_]:
        allowed = ~self.items.rides_along
        if self.within is not None:
            allowed &= self.within
        allowed[self.excluded] = False
        return allowed

    def trending(self, count: int) -> Indices:
        ranked = self.items.by_trend
        if self.within is None:
            ranked = ranked[: count + len(self.excluded)]
        return ranked[self.allows(ranked)][:count]


class Caller:
    """All that a list knows of its caller before any stored row is read."""

    def __init__(self, query: Query, catalogue: BuiltCatalogue) -> None:
        self.query, self.list_type, self.catalogue = query, query.list_type, catalogue
        list_type, items = query.list_type, catalogue.products
        anchors = items.known(query.anchors)
        self.history = AgedHistory.read(query, catalogue.clock, items.size)
        if len(catalogue.ride_alongs):
            # A free gift or a tip says nothing of what its owner wants.
            anchors = anchors[~items.rides_along[anchors]]
            self.history = self.history.select(~items.rides_along[self.history.item])
        # Whether the list looks for items that are new to the caller, by the links from theirs.
        self.discovers = list_type.ranks != "own products" and (
            list_type.is_personal or list_type.product != "no"
        )
        excluded = anchors
        if self.discovers:
            # ``events`` and ``profile`` are in the list's own items, which may be categories.
            self.events = self.history
            self.profile = self.products = Profile.of(self.history, anchors)
            if list_type.holds_categories:
                items, memberships = catalogue.categories, catalogue.memberships
                self.events = self.history.by_category(memberships)
                self.profile = Profile.of(self.events, memberships.of(anchors)[0])
            profile = self.profile
            # The entries of the profile whose rows are worth reading. The context comes first.
            self.sources = best(profile.lasting + profile.present * CONTEXT_WORTH, MAX_SOURCES)
            excluded = profile.items[profile.anchor | (profile.bought & (not list_type.may_repeat))]
        context = int(np.count_nonzero(self.profile.present)) if self.discovers else 0
        self.task = task_of(list_type, has_history=bool(len(self.history.item)), context=context)
        within = None
        if query.within is not None:
            within = np.zeros(items.size, np.bool_)
            within[items.known(query.within)] = True
        self.items = items
        self.allowed = AllowedItems(items=items, excluded=excluded, within=within)
