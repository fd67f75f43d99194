"""Other recommenders: those run from ``implicit``, and the scores quoted for the rest."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from threadpoolctl import threadpool_limits

from django_recs.engine.data import Positions
from django_recs.engine.evaluation.metrics import LENGTH
from django_recs.engine.training.replay import Case, Split

# The strongest peer of each column, with its NDCG@10 under the same protocol. All but SASRec
# were tuned on the test windows.
STRONGEST = {
    ("customers_like_you", "online_retail"): ("EASE with recency", 0.1104),
    ("customers_like_you", "ta_feng"): ("RP3beta", 0.0500),
    ("customers_like_you", "amazon_beauty"): ("SASRec", 0.0528),
    ("customers_like_you", "jewelry"): ("trending", 0.0135),
    ("also_bought", "online_retail"): ("co-purchases with recency", 0.2157),
    ("also_bought", "ta_feng"): ("co-purchases", 0.0809),
    ("buy_again", "online_retail"): ("frequency, recency and trend", 0.4387),
    ("buy_again", "ta_feng"): ("frequency, recency and trend", 0.4111),
    ("categories", "ta_feng"): ("RP3beta", 0.1289),
}
# Recall@20, from the BARS leaderboard.
GOWALLA = {"item kNN": 0.1570, "EASE": 0.1765, "LightGCN": 0.1820, "GF-CF": 0.1849}
KNN_NEIGHBOURS = 100


def run_implicit(split: Split, cases: Sequence[Case]) -> Iterator[tuple[str, list[Positions]]]:
    """ALS at its defaults and cosine item kNN, on who bought what."""
    name = cases[0].query.list_type.name
    if name == "buy_again":
        return
    pairs = split.pairs(name)
    user_items = pairs.matrix(np.ones(len(pairs.item)))
    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        # The kNN models warn of a conversion that they make themselves.
        warnings.filterwarnings("ignore", "Method expects CSR input")
        for label, model in (
            ("implicit ALS", AlternatingLeastSquares(random_state=0)),
            ("implicit item kNN", CosineRecommender(K=KNN_NEIGHBOURS)),
        ):
            model.fit(user_items, show_progress=False)
            yield label, [_recommend(model, user_items, case) for case in cases]


def _recommend(model: Any, user_items: Any, case: Case) -> Positions:
    if case.customer is None:
        anchor = int(case.query.anchors[0])
        items = model.similar_items(anchor, N=LENGTH + 1)[0]
        return np.asarray(items[items != anchor], np.int32)
    items = model.recommend(case.customer, user_items[case.customer], N=LENGTH)[0]
    return np.asarray(items, np.int32)
