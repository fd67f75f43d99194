"""Learns the blend's weights, by replaying the shop's own past."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, BuildOptions, Dataset
from django_recs.engine.data.arrays import best, prefixed
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.packing import MAX_PRODUCTS
from django_recs.engine.features.signals import SIGNALS
from django_recs.engine.ranking.scorer import Scorer
from django_recs.engine.training.fitting import MIN_CASES, Examples, fit
from django_recs.engine.training.replay import (
    Case,
    Progress,
    Replay,
    Split,
    dated_purchases,
    select,
)

CUTOFFS = 5
# A larger shop learns from its newest lines, at fewer cutoffs.
MAX_LINES = 2_000_000
FEWEST_CUTOFFS = 3
# Shared among the cutoffs.
CASES = {"customers_like_you": 7500, "also_bought": 5000, "buy_again": 4000, "categories": 4000}
# Categories are few, and so are easily learnt by heart.
SHRINKAGE = {"customers_like_you": 10, "also_bought": 10, "buy_again": 10, "categories": 200}
HELD_OUT = 0.2
# A window is lengthened until this many known customers come back in it.
RETURNING = 150


def learn(dataset: Dataset, options: BuildOptions, progress: Progress) -> Arrays:
    """The weights of every list. One with too little to learn from keeps its defaults.

    They are the same under every strategy, since each falls back on the blend.
    """
    weights: dict[str, NDArray[Any]] = {}
    for name, examples in _replay(dataset, progress).items():
        report = partial(progress, f"Fitting {name}")
        scorer = fit(examples, Scorer.default(name), SHRINKAGE[name], report)
        weights |= prefixed(name, scorer.save())
    return weights


def _replay(dataset: Dataset, progress: Progress) -> dict[str, Examples]:
    examples = {name: Examples(total, len(SIGNALS[name])) for name, total in CASES.items()}
    cutoffs, splits = _splits(dataset)
    for number, split in enumerate(splits, 1):
        report = partial(progress, f"Replaying cutoff {number} of {cutoffs}")
        report()
        cases = {
            name: split.cases(name, total // cutoffs, anchors_per_order=3)
            for name, total in CASES.items()
        }
        if any(cases.values()):
            _collect(Replay(split.past, BuildOptions(), None, report), cases, number, examples)
    return examples


def _collect(
    replay: Replay, cases: dict[str, list[Case]], number: int, examples: dict[str, Examples]
) -> None:
    for name, listed in cases.items():
        for case, (plan, customer_row) in zip(listed, replay.plans(listed), strict=True):
            found = plan.candidates(replay.product_rows, customer_row)
            if found is not None:
                answers = case.answers
                right = answers.take(answers.searchsorted(found.items), mode="clip") == found.items
                occasions = found.items + number * MAX_PRODUCTS
                examples[name].add(found.signals, occasions, right, len(answers))


def _splits(dataset: Dataset) -> tuple[int, Iterable[Split]]:
    lines, dated = dataset.lines, dated_purchases(dataset)
    count = np.count_nonzero(dated)
    if count < 2 * MIN_CASES:
        return 0, []
    if count > MAX_LINES:
        newest = np.flatnonzero(dated)[best(lines.time[dated], MAX_LINES)]
        lines = select(lines, newest)
        dataset, dated = replace(dataset, lines=lines), dated[newest]
    clock = Clock.fit(lines.time[dated], dataset.now)
    if clock.span < 1:
        # Without a past to replay, hide some purchases and learn to find them again.
        hidden = dated & (np.random.default_rng(0).random(len(dated)) < HELD_OUT)
        past = replace(dataset, lines=select(lines, ~hidden))
        return 1, [Split(past, select(lines, hidden), dataset.product_categories)]
    cutoffs = CUTOFFS if count < MAX_LINES else FEWEST_CUTOFFS
    return cutoffs, Split.windows(dataset, clock, window_days(dataset, clock), cutoffs)


def window_days(dataset: Dataset, clock: Clock) -> float:
    """One to four weeks, by the shop's age; longer in a quiet shop, shorter in a new one."""
    dated = dated_purchases(dataset)
    customer, time = dataset.lines.customer[dated], dataset.lines.time[dated]
    # The windows that are replayed leave at least half of the history before them.
    longest = clock.span / (2 * CUTOFFS)
    days = 7 * min(max(round(clock.span / 365), 1), 4)
    while days < longest:
        earlier, later = np.zeros((2, len(dataset.identified)), np.bool_)
        recent = time > clock.time(-days)
        earlier[customer[~recent]], later[customer[recent]] = True, True
        if np.count_nonzero(earlier & later & dataset.identified) >= RETURNING:
            return days
        days += 7
    return longest
