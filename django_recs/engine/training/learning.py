"""Learns the blend's weights, by replaying the shop's own past."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from django_recs.engine.data import Arrays, BuildOptions, Dataset
from django_recs.engine.data.arrays import best
from django_recs.engine.data.clock import Clock
from django_recs.engine.data.packing import MAX_PRODUCTS
from django_recs.engine.ranking.scorer import Scorer, features_of
from django_recs.engine.training.fitting import MIN_CASES, Examples, fit
from django_recs.engine.training.replay import (
    Case,
    Progress,
    Replay,
    Split,
    dated_purchases,
    select,
)
from django_recs.lists import ALSO_BOUGHT, CUSTOMERS_LIKE_YOU, LISTS, ListType

CUTOFFS = 5
# A larger shop learns from its newest lines, at fewer cutoffs.
MAX_LINES = 2_000_000
FEWEST_CUTOFFS = 3
# How many cases a list learns from, shared among the cutoffs.
USUAL_CASES = 4000
CASES = {CUSTOMERS_LIKE_YOU: 7500, ALSO_BOUGHT: 5000}
# The pull towards the default weights. Categories are few, and so are easily learnt by heart.
SHRINKAGE = 10
CATEGORY_SHRINKAGE = 200
HELD_OUT = 0.2
# A window is lengthened until this many known customers come back in it.
RETURNING = 150


def learn(dataset: Dataset, options: BuildOptions, progress: Progress) -> Arrays:
    """The weights of every list. One with too little to learn from keeps its defaults.

    They are the same under every strategy, since each falls back on the blend.
    """
    weights: dict[str, NDArray[Any]] = {}
    for list_type, examples in _replay(dataset, progress).items():
        report = partial(progress, f"Fitting {list_type.name}")
        shrinkage = CATEGORY_SHRINKAGE if list_type.holds_categories else SHRINKAGE
        weights |= fit(examples, Scorer.default(list_type), shrinkage, report).save()
    return weights


def _replay(dataset: Dataset, progress: Progress) -> dict[ListType, Examples]:
    totals = {each: CASES.get(each, USUAL_CASES) for each in LISTS.values() if each.learns}
    examples = {each: Examples(totals[each], len(features_of(each).names)) for each in totals}
    cutoffs, splits = _splits(dataset)
    for number, split in enumerate(splits, 1):
        report = partial(progress, f"Replaying cutoff {number} of {cutoffs}")
        report()
        cases = {
            list_type: split.cases(list_type, total // cutoffs, anchors_per_order=3)
            for list_type, total in totals.items()
        }
        if any(cases.values()):
            _collect(Replay(split.past, BuildOptions(), None, report), cases, number, examples)
    return examples


def _collect(
    replay: Replay,
    cases: dict[ListType, list[Case]],
    number: int,
    examples: dict[ListType, Examples],
) -> None:
    for list_type, listed in cases.items():
        for case, (plan, customer_row) in zip(listed, replay.plans(listed), strict=True):
            found = plan.candidates(replay.product_rows, customer_row)
            if found is not None:
                answers, features = case.answers, features_of(list_type).compute(found)
                right = answers.take(answers.searchsorted(found.items), mode="clip") == found.items
                item_windows = found.items + number * MAX_PRODUCTS
                examples[list_type].add(features, item_windows, right, len(answers))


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
