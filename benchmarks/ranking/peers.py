"""The recommenders that ours is compared with, each at a few settings.

A peer yields its name, a setting, and a score for every case and item.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.sparse import csr_matrix, diags
from threadpoolctl import threadpool_limits

from django_recs.engine.data import Floats, LineKind, Positions
from django_recs.engine.data.shop_time import DAY
from django_recs.engine.evaluation import LENGTH
from django_recs.engine.training.replay import Case, Split

# These two are too slow to run here. SASRec is RecTools 0.19's, at one setting, under the same
# protocol; GF-CF is from the BARS leaderboard.
QUOTED = {
    "online_retail": {"SASRec, quoted": 0.0571},
    "amazon_beauty": {"SASRec, quoted": 0.0528},
    "gowalla": {"GF-CF, quoted": 0.1849},
}
EASE_ITEMS = 6000
KNN_NEIGHBOURS = 100
BLOCK = 500
FOREVER = np.inf

Matrix: TypeAlias = "csr_matrix[np.float32]"
Scores: TypeAlias = Iterator[tuple[str, str, NDArray[Any]]]


class Past:
    """What the peers learn from in one window. Half-lives are counted in windows."""

    def __init__(self, split: Split, window_days: int, *, by_category: bool = False) -> None:
        dataset = split.past
        self.lines = dataset.lines
        self.shape = (len(dataset.identified), len(dataset.texts))
        self.age = (dataset.now - self.lines.time) / (DAY * max(window_days, 1))
        self.browsed = bool(self.lines.kind.any())
        self._categories = None
        if by_category:
            products, categories = dataset.product_categories.T
            self._categories = _matrix(
                products, categories, (self.shape[1], dataset.category_count)
            )
        # Each is asked for again by every block of cases.
        for name in ("counts", "user_items", "trend", "co_purchases", "ease", "rp3beta"):
            setattr(self, name, cache(getattr(self, name)))

    def counts(self, half_life: float, *kinds: LineKind) -> Matrix:
        """Customer × item: the lines of those kinds, each worth less with age."""
        chosen = np.isin(self.lines.kind, kinds or list(LineKind))
        weights = 0.5 ** np.minimum(self.age[chosen] / half_life, 60)
        found = _matrix(
            self.lines.customer[chosen], self.lines.product[chosen], self.shape, weights
        )
        return found if self._categories is None else found @ self._categories

    def user_items(self, half_life: float = FOREVER) -> Matrix:
        """The same for every kind of line, but never more than one."""
        return self.counts(half_life).minimum(1)

    @cached_property
    def bought(self) -> Matrix:
        return self.counts(FOREVER, LineKind.PURCHASE).minimum(1)

    def trend(self, half_life: float) -> Floats:
        sales = self.counts(half_life, LineKind.PURCHASE).minimum(1).sum(axis=0)
        return _to_one(np.asarray(sales).ravel())

    def co_purchases(self, half_life: float) -> Matrix:
        """Item × item: the share of the row's orders that hold the column."""
        chosen = self.lines.kind == LineKind.PURCHASE
        order = self.lines.order[chosen]
        shape = (int(order.max()) + 1, self.shape[1])
        baskets = _matrix(order, self.lines.product[chosen], shape).minimum(1)
        weights = np.zeros(shape[0], np.float32)
        weights[order] = 0.5 ** (self.age[chosen] / half_life)
        together = baskets.T @ diags(weights) @ baskets
        return csr_matrix(diags(1 / (together.diagonal() + 1e-9)) @ together)

    def ease(self, half_life: float, penalty: float) -> Callable[[Matrix], Floats]:
        """Steck, arXiv:1905.03375, on the best sellers."""
        user_items = self.user_items(half_life)
        kept = np.argsort(-np.asarray(user_items.sum(axis=0)).ravel())[:EASE_ITEMS]
        gram = (user_items[:, kept].T @ user_items[:, kept]).toarray()
        gram[np.diag_indices_from(gram)] += penalty
        upper = lapack.spotri(lapack.spotrf(gram)[0])[0]
        weights = np.ascontiguousarray((upper + upper.T) / -upper.diagonal())
        np.fill_diagonal(weights, 0)

        def score(rows: Matrix) -> Floats:
            scores = np.zeros(rows.shape, np.float32)
            scores[:, kept] = rows[:, kept] @ weights
            return scores

        return score

    def rp3beta(self, alpha: float) -> Matrix:
        """Paudel et al., 2016: item → customer → item, before best sellers are damped."""
        user_items = self.user_items()
        steps: list[Any] = [
            csr_matrix(diags(1 / np.maximum(np.diff(step.indptr), 1), dtype=np.float32) @ step)
            for step in (csr_matrix(user_items.T), user_items)
        ]
        return csr_matrix(steps[0].power(alpha) @ steps[1].power(alpha))

    @cached_property
    def implicit(self) -> tuple[Any, Any]:
        """ALS at its defaults, and cosine item kNN."""
        models = AlternatingLeastSquares(random_state=0), CosineRecommender(K=KNN_NEIGHBOURS)
        with threadpool_limits(1, "blas"), warnings.catch_warnings():
            # The kNN model warns of a conversion that it makes itself.
            warnings.filterwarnings("ignore", "Method expects CSR input")
            for model in models:
                model.fit(self.user_items(), show_progress=False)
        return models


def rank(past: Past, task: str, cases: Sequence[Case]) -> dict[tuple[str, str], list[Positions]]:
    """The lists of each peer and setting."""
    lists: dict[tuple[str, str], list[Positions]] = {}
    for start in range(0, len(cases), BLOCK):
        block = cases[start : start + BLOCK]
        customers = [case.customer or 0 for case in block]
        bought = past.bought[customers].toarray() > 0
        anchors = np.zeros(bought.shape, np.float32)
        for row, case in enumerate(block):
            anchors[row, case.query.anchors] = 1
        banned = ~bought if task == "buy_again" else anchors > 0
        if task not in ("buy_again", "also_bought", "cart"):
            banned |= bought
        # Best sellers break ties.
        base = np.where(banned, -np.inf, 1e-6 * past.trend(FOREVER)).astype(np.float32)
        for name, setting, scores in _peers(past, task, customers, csr_matrix(anchors)):
            lists.setdefault((name, setting), []).extend(_top(scores + base))
    return lists


def _peers(past: Past, task: str, customers: list[int], anchors: Matrix) -> Scores:
    yield "best sellers", "", past.trend(FOREVER)
    if task == "buy_again":
        yield from _own_frequency(past, customers)
    elif task == "also_bought":
        for life in (FOREVER, 16, 4):
            name = "co-purchases" if life == FOREVER else "co-purchases with recency"
            yield name, f"half-life {life}", (anchors @ past.co_purchases(life)).toarray()
    elif task in ("page", "cart"):
        yield from _mixes(past, customers, anchors, own=task == "cart")
    else:
        yield from _implicit(past, customers)
        if past.browsed:
            yield from _own_views(past, customers)
        elif np.ptp(past.age):
            yield from _collaborative(past, customers)


def _implicit(past: Past, customers: list[int]) -> Scores:
    als, knn = past.implicit
    yield "implicit ALS", "", als.user_factors[customers] @ als.item_factors.T
    yield "implicit item kNN", "", (past.user_items()[customers] @ knn.similarity).toarray()


def _collaborative(past: Past, customers: list[int]) -> Scores:
    for life in (0.25, 1, 4):
        yield "trending", f"half-life {life}", past.trend(life)
    for life, penalty in ((FOREVER, 1000), (4, 300), (2, 300)):
        name = "EASE" if life == FOREVER else "EASE with recency"
        scores = past.ease(life, penalty)(past.user_items(life)[customers])
        yield name, f"half-life {life}, penalty {penalty}", _to_one(scores)
    for alpha in (0.5, 1):
        walked = (past.user_items()[customers] @ past.rp3beta(alpha)).toarray()
        for beta in (0, 0.2):
            damped = walked / (past.trend(FOREVER) + 1e-6) ** beta
            yield "RP3beta", f"alpha {alpha}, beta {beta}", _to_one(damped)


def _own_frequency(past: Past, customers: list[int]) -> Scores:
    yield "own most frequent", "", past.counts(FOREVER)[customers].toarray()
    for life in (4, 8, 16):
        own = past.counts(life)[customers].toarray()
        for trend_life, power in product((0.25, 1), (0.25, 0.5)):
            setting = f"half-life {life}, trend's {trend_life}, power {power}"
            scores = own * (past.trend(trend_life) + 1e-3) ** power
            yield "own frequency, recency and trend", setting, scores


def _mixes(past: Past, customers: list[int], anchors: Matrix, *, own: bool) -> Scores:
    taste = _to_one(past.ease(2, 300)(past.user_items(2)[customers]).clip(0))
    counts = past.counts(8)[customers].toarray()
    for life in (FOREVER, 4):
        together = _to_one((anchors @ past.co_purchases(life)).toarray())
        yield "co-purchases", f"half-life {life}", together
        for weight in (0.1, 0.4):
            setting, mix = f"half-life {life}, EASE {weight}", together + weight * taste
            yield "co-purchases and EASE", setting, mix
        if own:
            name, mix = "co-purchases, EASE and own purchases", together + 0.1 * taste
            yield name, f"half-life {life}, plus own", mix + 0.6 * _to_one(counts)
            for floor, weight in ((0.03, 3), (0.1, 1), (0.1, 3)):
                setting = f"half-life {life}, floor {floor}, times own {weight}"
                yield name, setting, (mix + floor) * (1 + weight * counts)


def _own_views(past: Past, customers: list[int]) -> Scores:
    yield "trending", "", past.trend(1)
    name = "own recent views with trend or EASE"
    for life in (0.5, 1, 2):
        setting = f"half-life {life}"
        views = past.counts(life, LineKind.VIEW, LineKind.CART)[customers].toarray()
        yield "own recent views", setting, views
        views = np.log1p(views)
        for floor in (0.03, 0.2):
            scores = views * np.sqrt(past.trend(4) + floor)
            yield name, f"{setting}, times trend over {floor}", scores
        views = _to_one(views)
        taste = _to_one(past.ease(FOREVER, 300)(past.counts(life)[customers].log1p()))
        yield "EASE with recency", setting, taste
        for weight in (0.1, 0.3, 0.6):
            yield name, f"{setting}, trend {weight}", views + weight * past.trend(1)
            yield name, f"{setting}, EASE {weight}", views + weight * taste


def _matrix(rows: Any, columns: Any, shape: tuple[int, int], values: Any = None) -> Matrix:
    values = np.ones(len(rows)) if values is None else values
    return csr_matrix((values.astype(np.float32), (rows, columns)), shape=shape)


def _to_one(scores: NDArray[Any]) -> Floats:
    """Each row over its highest score."""
    return np.asarray(scores / scores.max(axis=-1, keepdims=True, initial=1e-30), np.float32)


def _top(scores: Floats) -> Iterator[Positions]:
    # The best scores of a sample bound those of the row, which spares sorting the rest.
    floors = np.sort(scores[:, :: max(scores.shape[1] // 1000, 1)], axis=1)[:, -LENGTH]
    for row, floor in zip(scores, np.maximum(floors, -1e30), strict=True):
        items = np.flatnonzero(row >= floor)
        yield items[np.argsort(-row[items])[:LENGTH]].astype(np.int32)
