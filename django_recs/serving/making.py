"""The steps of every list: resolve, rank, apply the rules, and keep what the shop shows."""

from collections.abc import Sequence
from dataclasses import replace

from django_recs.cache_protection import keep_private
from django_recs.lists import CUSTOMERS_LIKE_YOU, TRENDING
from django_recs.serving import holdout
from django_recs.serving.candidates import CandidateSource
from django_recs.serving.categories import CategoryIndex
from django_recs.serving.fallback_ranker import FallbackRanker
from django_recs.serving.filling import Filling, ServedList, fill
from django_recs.serving.latest_sales import LatestSales
from django_recs.serving.likeness import Likeness
from django_recs.serving.narrowing import narrowing_of
from django_recs.serving.new_products import ask_for_a_rebuild, with_lookalikes
from django_recs.serving.own_products import OwnProductsRanker
from django_recs.serving.request import ListRequest
from django_recs.serving.resolving import ResolvedRequest, resolve
from django_recs.serving.rules.book import RuleEffects
from django_recs.serving.rules.limits import CategoryLimits
from django_recs.serving.rules.ordering import in_rule_order
from django_recs.serving.selections import add_left_out, whole_selection
from django_recs.serving.shared_lists import build_rankers
from django_recs.serving.state import ServingState
from django_recs.serving.visibility import KeptItems, VisibleItems
from django_recs.shop import Shop
from django_recs.storage.live import Activity


class ListMaker:
    """Takes many lists through each step together, so that a step is one query for them all."""

    def __init__(self, shop: Shop, state: ServingState, kept: KeptItems | None = None) -> None:
        self._shop, self._state, self._kept = shop, state, kept
        self._index = CategoryIndex(shop, state.snapshot)
        self._likeness = Likeness(shop, state.snapshot)

    def make(
        self, requests: Sequence[ListRequest], customers: Sequence[str | None]
    ) -> list[ServedList]:
        """``customers`` holds each request's key. All else but ``exclude`` is the first's."""
        shop, state, first = self._shop, self._state, requests[0]
        known = state.snapshot.keys.product_positions if state.snapshot else ()
        narrowing = narrowing_of(shop, first, known)
        lists = [
            resolve(shop.schema, asked, customer, state.activity_of(customer), narrowing, known)
            for asked, customer in zip(requests, customers, strict=True)
        ]
        if any(one.customer or one.cart or one.activity.products for one in lists):
            keep_private(first.request)
        effects = state.revision.rules.effects(first.list_type, lists[0].page_products)
        is_reordering = first.list_type.ranks == "given products"
        count = len(narrowing.selection or ()) if is_reordering else first.offset + first.limit
        ranked_for = [_ranked_as(one) for one in lists]
        fillings = [
            self._filling(*each, effects, count)
            for each in zip(lists, ranked_for, self._rankers(ranked_for), strict=True)
        ]
        visible = VisibleItems(shop, first, narrowing, with_categories=effects.has_limits)
        visible = self._kept.or_else(visible) if self._kept else visible
        for served in (made := fill(fillings, visible)):
            if is_reordering:
                add_left_out(served, narrowing.selection or [], visible)
            del served.recommendations[: first.offset], served.candidates[: first.offset]
        if self._likeness.met_new_product and state.snapshot and state.alias:
            ask_for_a_rebuild(state.snapshot, state.alias)
        return made

    def _rankers(self, lists: list[ResolvedRequest]) -> Sequence[CandidateSource]:
        list_type = lists[0].list_type
        if list_type.ranks == "viewed products":
            return [OwnProductsRanker(one) for one in lists]
        if self._state.snapshot:
            return build_rankers(lists, self._state)
        if list_type.holds_own_products:
            return [OwnProductsRanker(one) for one in lists]
        sales = LatestSales(self._shop, self._state.alias, of_categories=list_type.holds_categories)
        return [FallbackRanker(one, sales) for one in lists]

    def _filling(
        self,
        resolved: ResolvedRequest,
        ranked_for: ResolvedRequest,
        ranker: CandidateSource,
        effects: RuleEffects,
        count: int,
    ) -> Filling:
        list_type = resolved.list_type
        candidates = ranker.candidates(depth=2 * count + len(resolved.excluded) + effects.depth)
        candidates = with_lookalikes(candidates, ranked_for, self._likeness)
        if resolved.narrowing.selection is not None and resolved.takes_any_item:
            candidates = whole_selection(candidates, ranker, ranked_for, list_type, self._likeness)
        if not list_type.may_repeat:
            # Pins, selections and a held-out customer's best sellers ignore what the customer has.
            had = {*resolved.activity.bought(), *resolved.anchors}
            if list_type.holds_categories:
                is_needed = effects.has_pins or ranked_for is not resolved
                had = self._index.of_any(had) if is_needed else set()
            resolved = replace(resolved, excluded=resolved.excluded | had)
        candidates = in_rule_order(candidates, effects, self._index, resolved)
        return Filling(resolved, ranker, candidates, CategoryLimits(effects, resolved), count)


def _ranked_as(resolved: ResolvedRequest) -> ResolvedRequest:
    """The request that a ranker is given."""
    list_type = resolved.list_type
    if list_type.ranks == "given products":
        resolved = replace(resolved, list_type=CUSTOMERS_LIKE_YOU)
    if list_type.holds_own_products or not holdout.includes(resolved.customer):
        return resolved
    # A customer who is held out gets what anyone would: the cart's companions, or best sellers.
    resolved = replace(resolved, customer=None, activity=Activity())
    if list_type.completes_cart:
        return resolved
    list_type = list_type if list_type.holds_categories else TRENDING
    return replace(resolved, list_type=list_type, page_products=[], cart=[])
