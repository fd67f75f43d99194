"""An evaluation's scores, as charts and as a table."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from django_recs.engine.strategies import BEST_SELLERS
from django_recs.evaluating.charts import Chart, Series
from django_recs.lists import LISTS
from django_recs.models import Evaluation
from django_recs.models.rules import LIST_NAMES

METRICS = {"ndcg": "NDCG", "recall": "Recall", "coverage": "Coverage", "hit_rate": "Hit rate"}

# One list's scores under one strategy, as ``Evaluation.scores`` holds them.
StoredScore = dict[str, Any]


def percent(share: float) -> str:
    value = round(share * 100, 1)
    return f"{number_format(value, 0 if value.is_integer() else 1)}%"


def title_of_list(name: str) -> str:
    """Besides lists, an evaluation scores two places in which they are shown."""
    places = {"page": _("On a product's page"), "cart": _("In the cart")}
    return str({**places, **LIST_NAMES}.get(name, name))


def charts(evaluation: Evaluation, *, only_ours: bool = False) -> list[Chart]:
    """Hit rate by list length, for the personal lists of things not bought before.

    ``only_ours`` leaves out the strategies that the shop does not use.
    """
    found = []
    for name, scores in _by_list(evaluation.scores).items():
        if name not in LISTS or LISTS[name].may_repeat:
            continue
        names = {score["strategy"]: strategy_name(score) for score in scores}
        if only_ours and evaluation.strategy in names:
            names = {evaluation.strategy: _("your lists"), BEST_SELLERS: _("best sellers")}
        lines = [
            Series(name=names[of], values=score["hit_rate"], is_baseline=of == BEST_SELLERS)
            for score in scores
            if (of := score["strategy"]) in names
        ]
        found.append(
            Chart(
                title=_("%(list)s: hits") % {"list": title_of_list(name)},
                x_title=_("Items in the list"),
                labels=[str(length) for length, _rate in enumerate(lines[0].values, 1)],
                lines=lines,
                format=percent,
                least_step=0.001,
            )
        )
    return found


def strategy_name(score: StoredScore) -> str:
    return _("best sellers") if score["strategy"] == BEST_SELLERS else str(score["strategy"])


def rows(scores: Sequence[StoredScore], length: int) -> list[dict[str, Any]]:
    """For the admin's table."""
    return [
        {
            "list": title_of_list(score["list_name"]),
            "strategy": strategy_name(score),
            "cases": score["cases"],
            "ndcg": score["ndcg"][length - 1],
            "percentages": [
                100 * score[metric][length - 1] for metric in ("hit_rate", "recall", "coverage")
            ],
        }
        for score in scores
    ]


def table(scores: Sequence[StoredScore], lengths: Sequence[int]) -> Iterator[str]:
    heads = "".join(f"{title:>10}" for title in METRICS.values())
    for name, listed in _by_list(scores).items():
        yield ""
        yield f"{name}, {listed[0]['cases']:,} cases"
        yield f"{'Length':>8}  {'Strategy':<14}{heads}"
        for length in lengths:
            for number, score in enumerate(listed):
                values = "".join(f"{score[metric][length - 1]:>10.4f}" for metric in METRICS)
                yield f"{'' if number else length:>8}  {strategy_name(score):<14}{values}"


def _by_list(scores: Sequence[StoredScore]) -> dict[str, list[StoredScore]]:
    names = dict.fromkeys(score["list_name"] for score in scores)
    return {name: [score for score in scores if score["list_name"] == name] for name in names}
