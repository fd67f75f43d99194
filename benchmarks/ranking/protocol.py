"""Which cases are ranked, and how they are scored."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.ranking import peers
from benchmarks.ranking.datasets import Shop, read_gowalla, read_shop
from django_recs.engine.data import BuildOptions, Query
from django_recs.engine.data.clock import DAY
from django_recs.engine.evaluation.metrics import LENGTH, Metrics
from django_recs.engine.evaluation.scores import best_sellers
from django_recs.engine.training.learning import learn
from django_recs.engine.training.replay import Case, Replay, Split
from django_recs.lists import LISTS

WINDOW_DAYS = {"online_retail": 7, "ta_feng": 7, "amazon_beauty": 28, "jewelry": 28}
WINDOWS = 4
OURS = "django_recs"


@dataclass(frozen=True, slots=True)
class Result:
    """By recommender, one set of metrics for each window."""

    list_name: str
    shop: str
    metrics: dict[str, list[Metrics]]

    def mean(self, recommender: str, metric: str, length: int) -> float:
        windows = self.metrics[recommender]
        return float(np.mean([getattr(window, metric)[length - 1] for window in windows]))


def run_shop(folder: Path, *, skip: int, with_implicit: bool) -> list[Result]:
    """Tests on the last windows, after leaving out the newest ``skip`` of them."""
    shop = read_shop(folder)
    length = WINDOW_DAYS[folder.name] * DAY
    results = [
        Result(name, folder.name, defaultdict(list))
        for name, column in peers.STRONGEST
        if column == folder.name
    ]
    for back in range(skip, skip + WINDOWS):
        end = shop.dataset.now - back * length
        split = Split.at(shop.dataset, end - length, end)
        replay = _build(split)
        for result in results:
            name = result.list_name
            cases = _order_cases(shop, split) if name == "also_bought" else split.cases(name)
            for recommender, metrics in _score(split, replay, cases, with_implicit):
                result.metrics[recommender].append(metrics)
    return results


def run_gowalla(folder: Path, *, with_implicit: bool) -> Result:
    train, test = read_gowalla(folder)
    split = Split(train, test, train.product_categories)
    scores = _score(split, _build(split), split.cases("customers_like_you"), with_implicit)
    return Result("customers_like_you", folder.name, {name: [found] for name, found in scores})


def _build(split: Split) -> Replay:
    weights = learn(split.past, BuildOptions(), lambda _: None)
    return Replay(split.past, BuildOptions(), weights, lambda: None)


def _score(
    split: Split, replay: Replay, cases: Sequence[Case], with_implicit: bool
) -> Iterator[tuple[str, Metrics]]:
    ranked = {OURS: replay.top(cases, LENGTH), "best sellers": best_sellers(split, cases)}
    if with_implicit:
        ranked.update(peers.run_implicit(split, cases))
    answers = [case.answers for case in cases]
    catalogue = split.pairs(cases[0].query.list_type.name).sold
    for recommender, lists in ranked.items():
        yield recommender, Metrics.of(lists, answers, catalogue)


def _order_cases(shop: Shop, split: Split) -> list[Case]:
    """An order's query is its previously sold product with the least CRC-32 of order/product."""
    orders = defaultdict(set)
    for order, product in zip(
        split.future.order.tolist(), split.future.product.tolist(), strict=True
    ):
        orders[shop.order_keys[order]].add(product)
    cases = []
    for key, products in orders.items():
        sold = [
            (zlib.crc32(f"{key}/{shop.product_keys[product]}".encode()), product)
            for product in products
            if split.sold[product]
        ]
        if len(products) > 1 and sold:
            anchor = min(sold)[1]
            query = Query(
                list_type=LISTS["also_bought"],
                now=split.past.now,
                anchors=np.array([anchor], np.int32),
            )
            cases.append(Case(query, None, np.array(sorted(products - {anchor}), np.int32)))
    return cases
