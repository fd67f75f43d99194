"""What differs between the kinds of list. ``Products`` is the usual one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from django.db.models import QuerySet
from django.http import HttpRequest

from django_recs.engine import labels
from django_recs.engine.data import LineKind
from django_recs.lists import CUSTOMERS_LIKE_YOU, TRENDING
from django_recs.serving import likeness
from django_recs.serving.load import ServedList, VisibleItems, VisibleProducts
from django_recs.serving.rank import Candidate, RankedList, rankings
from django_recs.serving.read_state import ServingState
from django_recs.serving.request import ListRequest, Recommendation
from django_recs.serving.resolve import Narrowing, ResolvedRequest
from django_recs.serving.rulebook import RuleEffects
from django_recs.shop import Shop, holdout, keys
from django_recs.storage.live import Activity


class Products:
    """Any of the shop's products, as the engine ranks them. One instance makes one call's lists."""

    def __init__(
        self, shop: Shop, state: ServingState, asked: ListRequest, narrowing: Narrowing
    ) -> None:
        self.shop, self.state, self.narrowing = shop, state, narrowing
        self.likeness = likeness.Likeness(shop, state.snapshot)
        # How many items to load, the ones before the offset included.
        self.count = asked.offset + asked.limit

    def visible_items(self, request: HttpRequest | None, effects: RuleEffects) -> VisibleItems:
        return VisibleProducts(
            self.shop, request, self.narrowing, with_categories=effects.has_limits
        )

    def rank(
        self, lists: Sequence[ResolvedRequest], visible: VisibleItems, depth: int
    ) -> list[RankedList]:
        """``depth`` is how many candidates the rules will look at, beyond the list's own."""
        asked_as = [self.asked_as(one) for one in lists]
        found = []
        for own, asked, ranking in zip(
            lists, asked_as, rankings(asked_as, self.state), strict=True
        ):
            candidates = ranking.candidates(2 * self.count + len(own.excluded) + depth)
            ranked = RankedList(resolved=asked, candidates=candidates, ranking=ranking)
            found.append(
                RankedList(
                    resolved=replace(own, excluded=own.excluded | self.never_shown(own)),
                    candidates=self.candidates(ranked, visible),
                    ranking=ranking,
                    takes_any_item=self.takes_any_item(own),
                )
            )
        return found

    def asked_as(self, resolved: ResolvedRequest) -> ResolvedRequest:
        """What the engine is asked. A customer who is held out gets what anyone would."""
        if not holdout.includes(resolved.customer):
            return resolved
        resolved = replace(resolved, customer=None, activity=Activity())
        if resolved.list_type.completes_cart:
            return resolved
        return replace(resolved, list_type=TRENDING, page_products=[], cart=[])

    def candidates(self, ranked: RankedList, visible: VisibleItems) -> Iterator[Candidate]:
        """The engine's candidates, and those that it has no sales for."""
        placed = self._with_unsold(ranked, visible)
        if self.narrowing.only is None and self.narrowing.in_selection is None:
            return placed
        return (one for one in placed if not self.likeness.rides_along(one.key))

    def never_shown(self, resolved: ResolvedRequest) -> set[str]:
        """Pins, selections and a held-out customer's best sellers ignore what the customer has."""
        bought = () if resolved.list_type.may_repeat else resolved.activity.bought()
        return {*resolved.page_products, *resolved.cart, *bought}

    def takes_any_item(self, resolved: ResolvedRequest) -> bool:
        """Whether the list may hold an item that the engine has no evidence for."""
        return resolved.fill

    def finish(self, served: ServedList, visible: VisibleItems) -> None:
        """The last word on a list that has been loaded."""

    def _with_unsold(self, ranked: RankedList, visible: VisibleItems) -> Iterator[Candidate]:
        candidates = likeness.with_lookalikes(ranked.candidates, ranked.resolved, self.likeness)
        ranked = replace(ranked, candidates=candidates)
        if ranked.resolved.fill and self.narrowing.only is not None:
            return likeness.whole_selection(ranked, self.likeness)
        if ranked.resolved.fill and self.narrowing.in_selection:
            return likeness.then_unsold(ranked, self.likeness, _all_keys(visible))
        return candidates


class Categories(Products):
    """The categories that a customer has not bought from."""

    def visible_items(self, request: HttpRequest | None, effects: RuleEffects) -> VisibleItems:
        path, categories = self.shop.schema.category, self.shop.get_categories(request)
        if isinstance(categories, QuerySet) and path and path.model:
            return VisibleItems(categories.order_by())
        return VisibleItems({str(getattr(one, "pk", one)): one for one in categories})

    def asked_as(self, resolved: ResolvedRequest) -> ResolvedRequest:
        return replace(super().asked_as(resolved), list_type=resolved.list_type)

    def never_shown(self, resolved: ResolvedRequest) -> set[str]:
        products = list(super().never_shown(resolved))
        return set().union(*self.state.snapshot.categories_of(products).values())


class OwnProducts(Products):
    """What the customer has bought before."""

    def asked_as(self, resolved: ResolvedRequest) -> ResolvedRequest:
        return resolved

    def candidates(self, ranked: RankedList, visible: VisibleItems) -> Iterator[Candidate]:
        return chain(ranked.candidates, self._unknown_to_the_build(ranked.resolved))

    def takes_any_item(self, resolved: ResolvedRequest) -> bool:
        return False

    def _unknown_to_the_build(self, resolved: ResolvedRequest) -> Iterator[Candidate]:
        for key, _ in Counter(resolved.activity.bought()).most_common():
            if self.likeness.is_new(key):
                yield Candidate(key, 0.0, (labels.BUY_AGAIN, None))


class ViewedProducts(Products):
    """What the caller has looked at, the latest first. The engine has no say."""

    def rank(
        self, lists: Sequence[ResolvedRequest], visible: VisibleItems, depth: int
    ) -> list[RankedList]:
        return [
            RankedList(
                resolved=replace(one, excluded=one.excluded | self.never_shown(one)),
                candidates=self._viewed(one),
            )
            for one in lists
        ]

    def _viewed(self, resolved: ResolvedRequest) -> Iterator[Candidate]:
        for place, key in enumerate(resolved.activity.latest_first(LineKind.VIEW), 1):
            yield Candidate(key, 1 / place, (labels.RECENTLY_VIEWED, None))


class GivenProducts(Products):
    """The products of a category or search page, every one, in the customer's order."""

    def __init__(
        self, shop: Shop, state: ServingState, asked: ListRequest, narrowing: Narrowing
    ) -> None:
        super().__init__(shop, state, asked, narrowing)
        self.given = narrowing.selection or []
        self.count = len(self.given)

    def asked_as(self, resolved: ResolvedRequest) -> ResolvedRequest:
        return super().asked_as(replace(resolved, list_type=CUSTOMERS_LIKE_YOU))

    def candidates(self, ranked: RankedList, visible: VisibleItems) -> Iterator[Candidate]:
        candidates = list(self._with_unsold(ranked, visible))
        purchases = Counter(ranked.resolved.activity.bought())
        best = max((one.score for one in candidates), default=0) or 1
        for one in candidates:
            # Rounded, so that equal products tie whatever the order of the arithmetic.
            one.score = float(f"{one.score:.5g}")
            if one.key in purchases:
                one.reason = (labels.BUY_AGAIN, None)
                if purchases[one.key] > 1:  # What the customer has come back for leads.
                    one.score = purchases[one.key] * best
        places = {key: place for place, key in enumerate(self.given)}
        return iter(sorted(candidates, key=lambda one: (-one.score, places[one.key])))

    def finish(self, served: ServedList, visible: VisibleItems) -> None:
        """What a list would not recommend still belongs on the page, at its end."""
        shown = {candidate.key for candidate in served.candidates}
        left_out = [key for key in self.given if key not in shown]
        visible.load(left_out)
        for key in left_out:
            item = visible.listable(key)
            if item is not None:
                served.candidates.append(Candidate(key, 0.0, likeness.NO_EVIDENCE))
                served.recommendations.append(
                    Recommendation(item=item, score=0.0, reason=labels.SUGGESTED)
                )


# By ``ListType.ranks``.
KINDS = {
    "products": Products,
    "categories": Categories,
    "own products": OwnProducts,
    "viewed products": ViewedProducts,
    "given products": GivenProducts,
}


def _all_keys(visible: VisibleItems) -> Iterator[str]:
    """A generator, so that the query runs only if the keys are needed."""
    yield from keys.natural_order(visible.listable_keys)
