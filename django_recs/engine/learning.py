"""Learns the blend's weights, by replaying the shop's own past."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.arrays import prefixed
from django_recs.engine.clock import Clock
from django_recs.engine.data import Arrays, Dataset, Options
from django_recs.engine.fitting import MIN_CASES, Examples, fit
from django_recs.engine.packing import MAX_PRODUCTS
from django_recs.engine.replay import Progress, Replay, Split, dated_purchases, select
from django_recs.engine.scorer import Scorer

CUTOFFS = 5
# For each cutoff.
CASES = {"customers_like_you": 1500, "also_bought": 800, "buy_again": 800, "categories": 800}
HELD_OUT = 0.2


def learn(dataset: Dataset, options: Options, progress: Progress) -> Arrays:
    """The weights of every list. One with too little to learn from keeps its defaults."""
    examples = {name: Examples() for name in CASES}
    for number, split in enumerate(_splits(dataset), 1):
        report = partial(progress, f"Replaying cutoff {number}")
        report()
        _collect(split, number, examples, report)
    weights: dict[str, NDArray[Any]] = {}
    for name, found in examples.items():
        scorer = fit(found, Scorer.default(name), partial(progress, f"Fitting {name}"))
        weights |= prefixed(name, scorer.save())
    return weights


def _collect(
    split: Split, number: int, examples: dict[str, Examples], report: Callable[[], None]
) -> None:
    cases = {name: split.cases(name, CASES[name]) for name in examples}
    if not any(cases.values()):
        return
    replay = Replay(split.past, Options(), None, report)
    for name, listed in cases.items():
        for case, (plan, customer_row) in zip(listed, replay.plans(listed), strict=True):
            found = plan.candidates(replay.product_rows, customer_row)
            if found is not None:
                answers = case.answers
                right = answers.take(answers.searchsorted(found.items), mode="clip") == found.items
                examples[name].add(
                    found.signals, found.items + number * MAX_PRODUCTS, right, len(answers)
                )


def _splits(dataset: Dataset) -> Iterator[Split]:
    dated = dated_purchases(dataset)
    if dated.sum() < 2 * MIN_CASES:
        return
    clock = Clock.fit(dataset.lines.time[dated], dataset.now)
    if clock.span < 1:
        # Without a past to replay, hide some purchases and learn to find them again.
        hidden = dated & (np.random.default_rng(0).random(len(dated)) < HELD_OUT)
        past = replace(dataset, lines=select(dataset.lines, ~hidden))
        yield Split(past, select(dataset.lines, hidden))
        return
    yield from Split.windows(dataset, clock, window_days(dataset, clock), CUTOFFS)


def window_days(dataset: Dataset, clock: Clock) -> float:
    return min(clock.span / (2 * CUTOFFS), 7 if clock.span < 400 else 28)
