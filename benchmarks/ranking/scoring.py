"""Runs ours and the peers on the windows of one data set."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.ranking import peers
from benchmarks.ranking.protocol import PROTOCOLS, windows
from django_recs.engine.data import BuildOptions, Positions
from django_recs.engine.evaluation import LENGTH, Metrics
from django_recs.engine.training.learning import learn
from django_recs.engine.training.replay import Case, Replay, Split

OURS = "django_recs"
# From a task and its cases to the lists of each recommender and setting.
Rank = Callable[[str, list[Case]], dict[tuple[str, str], list[Positions]]]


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
    folder: Path, tasks: Sequence[str], *, skip: int, sample: int | None, seed: int | None
) -> Iterator[Result]:
    """Scores ours with that seed or, with None, the peers."""
    days = PROTOCOLS[folder.name].window_days
    scores: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for window in windows(folder, skip, seed=seed or 0):
        rank = _peers(window.split, days) if seed is None else _ours(window.split, seed)
        for task in tasks:
            cases = window.cases(task, sample)
            answers = [case.answers for case in cases]
            catalogue = window.split.pairs(cases[0].query.list_type).sold
            for (recommender, setting), lists in rank(task, cases).items():
                found = Metrics.of(lists, answers, catalogue)
                scores[task, recommender, setting].append(
                    (found.ndcg[9], found.coverage[9])
                    if days
                    else (found.recall[19], found.coverage[19])
                )
    for key, by_window in scores.items():
        yield Result(folder.name, *key, *np.mean(by_window, axis=0).tolist())


def _ours(split: Split, seed: int) -> Rank:
    options = BuildOptions()
    replay = Replay(split.past, options, learn(split.past, lambda _: None), lambda: None)
    return lambda task, cases: {(OURS, f"seed {seed}"): replay.top(cases, LENGTH)}


def _peers(split: Split, days: int) -> Rank:
    pasts = [peers.Past(split, days, by_category=flag) for flag in (False, True)]
    return lambda task, cases: peers.rank(pasts[task == "categories"], task, cases)
