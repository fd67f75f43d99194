"""Places the products that the engine has no sales for, by their titles and categories."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from django_recs.db.bulk import rows_in
from django_recs.engine import labels
from django_recs.engine.data.arrays import best, matmul
from django_recs.engine.data.words import TITLE_WORDS, title_words
from django_recs.serving.rank import Candidate, KeyedReason, RankedList
from django_recs.serving.resolve import ResolvedRequest
from django_recs.shop import Shop
from django_recs.storage.snapshot import Snapshot

# A shared category gives this much of a likeness of one, and the same title gives the rest.
CATEGORY_SHARE = 0.5
# From here on, two products may be called similar: a category, or a fifth of a title.
SIMILAR = 0.1
# At most this many of a caller's latest products are compared, and this many lookalikes found.
MAX_OWN = 30
MAX_LOOKALIKES = 200
# A customer's own history says more than the page's product does, so this many lead their list.
IN_A_PERSONAL_LIST = 3
# The ranker's order holds until this many in a row have nothing to do with the caller.
UNLINKED_RUN = 30
# Beside likeness to the caller's products, which goes up to one, sales count for this much.
SALES_WEIGHT = 0.05
NO_EVIDENCE: KeyedReason = (labels.SUGGESTED, None)
BY_SALES_ALONE = (labels.TRENDING, labels.POPULAR, labels.SUGGESTED)


class Likeness:
    """Answers from the live build, and asks the shop only of products that the build lacks."""

    def __init__(self, shop: Shop, snapshot: Snapshot) -> None:
        self._schema, self._snapshot = shop.schema, snapshot
        self._positions, self._catalogue = (
            snapshot.keys.product_positions,
            snapshot.ranker.catalogue,
        )
        # The words and categories of products that the build lacks.
        self._read: dict[str, tuple[NDArray[np.uint32], tuple[str, ...]]] = {}
        # Whether one of those exists in the shop.
        self.met_new_product = False

    def is_new(self, product: str) -> bool:
        return product not in self._positions

    def rides_along(self, product: str) -> bool:
        position = self._positions.get(product)
        return position is not None and bool(self._catalogue.products.rides_along[position])

    def nearest(
        self, products: Sequence[str], own: Sequence[str]
    ) -> list[tuple[float, str | None]]:
        """For each product: its likeness to ``own`` from 0 to 1, and one that it is similar to."""
        if not (products and (own := own[:MAX_OWN])):
            return [(0.0, None)] * len(products)
        words, categories = self._traits(products)
        members = defaultdict(list)
        for row, names in enumerate(categories):
            for name in names:
                members[name].append(row)
        alike = np.array(
            [
                self._alike(title, words, [row for name in names for row in members[name]])
                for title, names in zip(*self._traits(own), strict=True)
            ]
        )
        closest, most = alike.argmax(axis=0).tolist(), alike.max(axis=0)
        return [
            (overall, own[source] if is_similar else None)
            for overall, source, is_similar in zip(
                ((most + alike.mean(axis=0)) / 2).tolist(), closest, most >= SIMILAR, strict=True
            )
        ]

    def search(self, product: str) -> list[str]:
        """Products that may be like this one, the likeliest first."""
        (title,), (names,) = self._traits([product])
        keys, catalogue = self._snapshot.keys, self._catalogue
        known = [keys.category_positions[n] for n in names if n in keys.category_positions]
        members = [row for category in known for row in catalogue.memberships.members(category)]
        alike = self._alike(title, catalogue.title_words, members)
        # Of equally alike products, the better sellers.
        order = alike - 1e-3 * catalogue.products.trend_rank / max(len(alike), 1)
        found = best(order.astype(np.float32), MAX_LOOKALIKES)
        return [keys.products[at] for at in found[(-order[found]).argsort()] if alike[at]]

    def _traits(self, products: Sequence[str]) -> tuple[NDArray[np.uint32], list[tuple[str, ...]]]:
        """Each product's title words and categories."""
        self._read_from_shop(
            [key for key in products if self.is_new(key) and key not in self._read]
        )
        words = np.zeros((len(products), TITLE_WORDS), np.uint32)
        positions = np.array([self._positions.get(key, -1) for key in products])
        words[positions >= 0] = self._catalogue.title_words[positions[positions >= 0]]
        categories = self._snapshot.categories_of(products)
        for row, key in enumerate(products):
            if key in self._read:
                words[row], categories[key] = self._read[key]
        return words, [categories[key] for key in products]

    def _read_from_shop(self, products: list[str]) -> None:
        if not products:
            return
        lookups = [path.lookup for path in self._schema.texts[:1]]
        rows = self._schema.product_model._base_manager.values_list("pk", *lookups)
        titles = {
            str(key): "".join(filter(None, text)) for key, *text in rows_in(rows, "pk", products)
        }
        self.met_new_product |= bool(titles)
        words = title_words([titles.get(key, "")[:1000] for key in products])
        categories: dict[str, list[str]] = defaultdict(list)
        if self._schema.category:
            pairs = rows.values_list("pk", self._schema.category.key_lookup).distinct()
            for key, category in rows_in(pairs, "pk", titles):
                categories[str(key)] += [] if category in (None, "") else [str(category)]
        for key, title in zip(products, words, strict=True):
            self._read[key] = (title, tuple(categories[key]))

    def _alike(
        self, title: NDArray[np.uint32], others: NDArray[np.uint32], in_its_category: Sequence[int]
    ) -> NDArray[np.float64]:
        """A rare word, such as "teapot", says far more than "green" does."""
        words = title[title > 0]
        weights = np.ones(len(words))
        rarity = self._catalogue.rarity(words)
        if rarity.any():
            # The words that the build has never seen count, all together, as little as any one.
            unseen = rarity == 0
            weights = rarity**2 + unseen * rarity[~unseen].min() ** 2 / max(unseen.sum(), 1)
        shared = (others == words[:, None, None]).any(axis=2)
        alike = matmul((1 - CATEGORY_SHARE) * (weights / weights.sum()), shared)
        alike[np.array(in_its_category, np.intp)] += CATEGORY_SHARE
        return alike


def with_lookalikes(
    ranked: Iterator[Candidate], resolved: ResolvedRequest, likeness: Likeness
) -> Iterator[Candidate]:
    """On the page of a product that is newer than the build, similar ones come first."""
    list_type, page = resolved.list_type, resolved.page_products
    if list_type.product == "no" or not page or not all(map(likeness.is_new, page)):
        return ranked
    if not (list_type.finds_alternatives or resolved.fill):
        return ranked
    keys = [key for key in likeness.search(page[0]) if not likeness.rides_along(key)]
    first = list(islice(ranked, 1))
    floor = first[0].score if first else 1.0
    alike = [
        Candidate(key, floor * (1 + score), (labels.SIMILAR, source))
        for key, (score, source) in zip(keys, likeness.nearest(keys, page), strict=True)
        if source
    ]
    alike.sort(key=lambda one: -one.score)
    alike = alike[:IN_A_PERSONAL_LIST] if resolved.activity.products else alike
    taken = {one.key for one in alike}
    return chain(alike, (one for one in chain(first, ranked) if one.key not in taken))


def whole_selection(ranked: RankedList, likeness: Likeness) -> Iterator[Candidate]:
    """First what is linked to the caller, as ranked. Then the rest, the most alike first."""
    resolved = ranked.resolved
    candidates = (one for one in ranked.candidates if one.key in (resolved.narrowing.only or ()))
    done: set[str] = set()
    waiting: list[Candidate] = []
    ceiling = 1.0
    while len(waiting) < UNLINKED_RUN and (batch := list(islice(candidates, UNLINKED_RUN))):
        ranked.give_reasons(batch)
        for one in batch:
            waiting.append(one)
            if one.reason and one.reason[0] not in BY_SALES_ALONE:
                yield from waiting
                done.update(candidate.key for candidate in waiting)
                waiting, ceiling = [], min(one.score / 2, 1)
    sold = {one.key: one for one in chain(waiting, candidates)}
    unsold = (key for key in resolved.narrowing.selection or () if key not in sold)
    rest = [*sold.values(), *(Candidate(key, 0, NO_EVIDENCE) for key in unsold if key not in done)]
    yield from _by_likeness(rest, ceiling, resolved, likeness)


def then_unsold(
    ranked: RankedList, likeness: Likeness, selection: Iterable[str]
) -> Iterator[Candidate]:
    """For a selection that is too large to read, unless the ranked products run out."""
    done, ceiling = set(), 1.0
    for one in ranked.candidates:
        done.add(one.key)
        ceiling = min(ceiling, one.score)
        yield one
    rest = [Candidate(key, 0, NO_EVIDENCE) for key in selection if key not in done]
    yield from _by_likeness(rest, ceiling, ranked.resolved, likeness)


def _by_likeness(
    rest: list[Candidate], ceiling: float, resolved: ResolvedRequest, likeness: Likeness
) -> list[Candidate]:
    """Scores them anew, below ``ceiling``, by likeness to the page's and the caller's products."""
    own = list(dict.fromkeys([*resolved.anchors, *resolved.activity.latest_first()]))
    best_sales = max((one.score for one in rest), default=0) or 1
    nearest = likeness.nearest([candidate.key for candidate in rest], own)
    for one, (alike, source) in zip(rest, nearest, strict=True):
        one.score = ceiling * (alike + SALES_WEIGHT * one.score / best_sales + 1e-6) / 2
        one.reason = (labels.SIMILAR, source) if source else one.reason
    return sorted(rest, key=lambda one: -one.score)
