"""Runs ours and the peers on the windows of one data set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.ranking import peers
from benchmarks.ranking.protocol import PROTOCOLS, windows
from django_recs.engine.data import BuildOptions
from django_recs.engine.evaluation.metrics import LENGTH, Metrics
from django_recs.engine.training.learning import learn
from django_recs.engine.training.replay import Replay

OURS = "django_recs"


@dataclass(frozen=True, slots=True)
class Result:
    """Means over the windows. Ours has a result for each seed, and a peer for each setting."""

    data: str
    task: str
    recommender: str
    setting: str
    score: float
    coverage: float


def run(
    folder: Path,
    tasks: Sequence[str],
    *,
    skip: int,
    sample: int | None,
    seeds: int,
    with_peers: bool,
) -> Iterator[Result]:
    days = PROTOCOLS[folder.name].window_days
    scores: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for window in windows(folder, skip):
        split = window.split
        ours = [
            Replay(
                split.past,
                BuildOptions(),
                learn(split.past, BuildOptions(), lambda _: None),
                lambda: None,
            )
            for _ in range(seeds)
        ]
        products = peers.Past(split, days)
        for task in tasks:
            cases = window.cases(task, sample)
            ranked = {(OURS, str(seed)): ours[seed].top(cases, LENGTH) for seed in range(seeds)}
            if with_peers:
                by_category = task == "categories"
                past = peers.Past(split, days, by_category=True) if by_category else products
                ranked |= peers.rank(past, task, cases)
            answers = [case.answers for case in cases]
            catalogue = split.pairs(cases[0].query.list_type).sold
            for (recommender, setting), lists in ranked.items():
                found = Metrics.of(lists, answers, catalogue)
                scores[task, recommender, setting].append(
                    (found.ndcg[9], found.coverage[9])
                    if days
                    else (found.recall[19], found.coverage[19])
                )
    for key, found_scores in scores.items():
        yield Result(folder.name, *key, *np.mean(found_scores, axis=0).tolist())
