"""The last step of a list: loads the best candidates, and keeps those that the shop shows."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, QuerySet, Subquery, When
from django.http import HttpRequest

from django_recs.db.bulk import KEYS_PER_QUERY, batched
from django_recs.db.columns import SEPARATOR, Joined
from django_recs.internals import filters_for_null
from django_recs.serving.apply_rules import CategoryLimits
from django_recs.serving.rank import Candidate, KeyedReason, RankedList
from django_recs.serving.request import Recommendation
from django_recs.serving.resolve import Narrowing
from django_recs.serving.rulebook import RuleEffects
from django_recs.shop import Shop, keys
from django_recs.shop.paths import FieldPath

# A list gives up after this many products that the queryset holds but is_available refuses.
MAX_REFUSED = 2000
MAX_BATCH = KEYS_PER_QUERY // 2

# For each list, the share of its candidates that the shop showed lately. A shop that hides most
# of its catalogue is asked for more at once, and so still needs one query. No result changes.
_shown_share: dict[str, float] = {}


@dataclass(kw_only=True)
class ServedList:
    """A list, and what tags, REST and the console need to know of how it was made."""

    recommendations: list[Recommendation] = field(default_factory=list)
    # One for each recommendation.
    candidates: list[Candidate] = field(default_factory=list)
    # None if the list could not be made.
    ranked: RankedList | None = None
    # Every item that was loaded on the way, by key.
    loaded: dict[str, Any] = field(default_factory=dict)
    # Whether a method of the shop read who is calling, so that another caller may get another.
    reads_caller: bool = False


class VisibleItems:
    """The products or categories that the shop shows to one request. Each is loaded once."""

    def __init__(self, items: QuerySet[Any] | dict[str, Any]) -> None:
        """Takes a queryset, or else all the items by key."""
        self._items = items
        self._tried: set[str] = set()
        self.loaded: dict[str, Any] = items if isinstance(items, dict) else {}

    def load(self, wanted: Iterable[str], named: Iterable[str] = ()) -> None:
        """``named`` are the products that the page or the reasons name."""
        new = set(wanted) - self._tried
        self._tried |= new
        for batch in batched(list(new)) if isinstance(self._items, QuerySet) else ():
            for item in self._read(batch):
                self.loaded.setdefault(str(item.pk), item)  # A join may repeat it.

    def listable(self, key: str) -> Any:
        """The loaded item, or None if it is hidden or outside the narrowing."""
        return self.loaded.get(key)

    def is_available(self, key: str) -> bool:
        return True

    def categories_of(self, item: Any) -> set[str]:
        return set()

    @cached_property
    def listable_keys(self) -> set[str]:
        if isinstance(self._items, dict):
            return set(self._items)
        return set(map(str, self._items.prefetch_related(None).values_list("pk", flat=True)))

    def _read(self, batch: Sequence[str]) -> list[Any]:
        return list(self._items.filter(pk__in=batch))  # type: ignore[union-attr]


class VisibleProducts(VisibleItems):
    """It also loads products outside the narrowing, as a reason may name them."""

    def __init__(
        self,
        shop: Shop,
        request: HttpRequest | None,
        narrowing: Narrowing,
        *,
        with_categories: bool,
    ) -> None:
        """``with_categories`` reads each product's categories in the query that loads it."""
        self._shop, self._request = shop, request
        self._narrowed = narrowing.condition(shop.schema)
        self._category_path = shop.schema.category if with_categories else None
        self._available: dict[str, bool] = {}
        products = self._shown = self._with_a_variant(shop.get_products(request)).order_by()
        if self._narrowed:
            products = products.annotate(_recs_is_within=Case(When(self._narrowed, 1), default=0))
        if self._category_path:
            products = products.annotate(_recs_categories=self._category_keys(self._category_path))
        super().__init__(products)

    def load(self, wanted: Iterable[str], named: Iterable[str] = ()) -> None:
        super().load([*wanted, *named])

    def listable(self, key: str) -> Any:
        item = self.loaded.get(key)
        return item if item is None or not self._narrowed or item._recs_is_within else None

    def is_available(self, key: str) -> bool:
        if key not in self._available:
            self._available[key] = self._shop.is_available(self.loaded[key], self._request)
        return self._available[key]

    def categories_of(self, item: Any) -> set[str]:
        """As they are now. Empty unless ``with_categories`` was asked for."""
        if self._category_path is None or item._recs_categories is None:
            return set()
        texts = filter(None, str(item._recs_categories).split(SEPARATOR))
        return {keys.parse(self._category_path.key_field, text) or text for text in texts}

    @cached_property
    def listable_keys(self) -> set[str]:
        parents = self._shop.schema.without_variants(self._shown)
        return VisibleItems(parents.filter(self._narrowed)).listable_keys

    def _read(self, batch: Sequence[str]) -> list[Any]:
        products = super()._read(batch)
        self._shop.prefetch(products, self._request)
        return products

    def _with_a_variant(self, products: QuerySet[Any]) -> QuerySet[Any]:
        """Drops parents all of whose variants are hidden, unless the shop lists only parents."""
        schema = self._shop.schema
        if not (schema.parent and schema.variants_share_table):
            return products
        if filters_for_null(products, schema.parent.steps[0]):
            return products
        of_parent = {schema.parent.key_lookup: OuterRef("pk")}
        has_variants = Exists(schema.product_model._base_manager.filter(**of_parent))
        return products.filter(~has_variants | Exists(products.filter(**of_parent)))

    def _category_keys(self, path: FieldPath) -> F | Subquery:
        if not path.is_many:
            return F(path.key_lookup)
        # Not a join, which would multiply whatever the shop's queryset counts or sums.
        itself = self._shop.schema.product_model._base_manager.filter(pk=OuterRef("pk"))
        return Subquery(itself.order_by().values(joined=Joined(path.key_lookup)))


class KeptItems:
    """Lets a mailing's batches share the products that they load, which cost more than ranking."""

    # They are read afresh once there are this many, or after this many seconds.
    MAX_ITEMS, MAX_AGE = 5000, 30

    def __init__(self) -> None:
        self._kept: VisibleItems | None = None
        self._effects: RuleEffects | None = None
        self._since = 0.0

    def or_else(self, fresh: VisibleItems, effects: RuleEffects) -> VisibleItems:
        kept, now = self._kept, time.monotonic()
        is_recent = kept and len(kept.loaded) < self.MAX_ITEMS and now - self._since < self.MAX_AGE
        if kept and is_recent and effects == self._effects:
            return kept
        self._kept, self._since, self._effects = fresh, now, effects
        return fresh


def load(
    lists: Sequence[RankedList], effects: RuleEffects, visible: VisibleItems, count: int
) -> list[ServedList]:
    """Fills each list with ``count`` items. Each round loads what all of them need together."""
    fillings = [_Filling(ranked, effects, visible, count) for ranked in lists]
    waiting = [one for one in fillings if one.choose_batch()]
    while waiting:
        wanted = {candidate.key for one in waiting for candidate in one.batch}
        visible.load(wanted, named={key for one in waiting for key in one.named_products()})
        for one in waiting:
            one.take_batch()
        waiting = [one for one in waiting if one.choose_batch()]
    return [one.finish() for one in fillings]


class _Filling:
    """One list that is being filled, in growing batches. The first is nearly always enough."""

    def __init__(
        self, ranked: RankedList, effects: RuleEffects, visible: VisibleItems, count: int
    ) -> None:
        self._served = ServedList(ranked=ranked, loaded=visible.loaded)
        self._ranked, self._visible, self._count = ranked, visible, count
        self._candidates = ranked.candidates
        self._limits = CategoryLimits(effects, ranked.resolved)
        self._name = ranked.resolved.list_type.name
        self._usual_share = _shown_share.get(self._name, 0.75)
        self._size = max(count + 3, min(int((count + 3) / self._usual_share), MAX_BATCH))
        self._hidden = self._refused = self._rounds = 0
        self.batch: list[Candidate] = []

    def choose_batch(self) -> bool:
        """Chooses the candidates to load next. False once the list is done."""
        if len(self._served.candidates) == self._count or self._refused >= MAX_REFUSED:
            return False
        if self._rounds == 2:
            # So much is hidden that it is quicker to ask for all that is not.
            self._candidates = (c for c in self._candidates if c.key in self._visible.listable_keys)
        self.batch = self._limits.next_batch(self._candidates, self._size)
        self._ranked.give_reasons(self.batch)
        return bool(self.batch)

    def named_products(self) -> Iterator[str]:
        """Loaded with the list, the page's products tell REST that they exist at no query."""
        yield from self._ranked.resolved.anchors
        yield from (one.reason.because for one in self.batch if one.reason and one.reason.because)

    def take_batch(self) -> None:
        served, visible = self._served, self._visible
        for one in self.batch:
            item = visible.listable(one.key)
            if item is None:
                self._hidden += 1
            elif not visible.is_available(one.key):
                self._refused += 1
            elif one.reason and self._limits.take(one, visible.categories_of(item)):
                served.candidates.append(one)
                served.recommendations.append(self._recommendation(item, one.score, one.reason))
                if len(served.candidates) == self._count:
                    break
        self._rounds += 1
        self._size = max(self._size, min(self._size * 20, MAX_BATCH))

    def _recommendation(self, item: Any, score: float, reason: KeyedReason) -> Recommendation:
        resolved = self._ranked.resolved
        is_beside_a_page = resolved.page_products and reason.because not in resolved.page_products
        return Recommendation(
            item=item,
            score=score,
            reason=reason.code,
            because=self._visible.loaded.get(reason.because or ""),
            by_purchases=reason.by_purchases,
            of_the_cart=bool(is_beside_a_page) and reason.because in resolved.cart,
        )

    def finish(self) -> ServedList:
        shown = len(self._served.candidates)
        walked = shown + self._hidden + self._refused
        if walked:
            share = 0.01 if self._rounds > 2 else max(shown / walked, 0.01)
            # Quick to fall and slow to rise: a second query costs more than a few spare items.
            _shown_share[self._name] = min(share, 0.9 * self._usual_share + 0.1 * share)
        return self._served
