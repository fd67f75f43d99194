"""An evaluation's scores, as charts and as a table."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from django_recs.evaluating.charts import Chart, Series
from django_recs.models import Evaluation
from django_recs.models.rules import LIST_NAMES

BEST_SELLERS = "best_sellers"
METRICS = {"ndcg": "NDCG", "recall": "Recall", "coverage": "Coverage", "hit_rate": "Hit rate"}

# One list's scores under one strategy, as ``Evaluation.scores`` holds them.
StoredScore = dict[str, Any]


def percent(share: float) -> str:
    value = round(share * 100, 1)
    return f"{number_format(value, 0 if value.is_integer() else 1)}%"


def charts(evaluation: Evaluation, *, only_ours: bool = False) -> list[Chart]:
    """Hit rate by list length, for products and for categories."""
    titles = {
        "customers_like_you": _("Products: customers who bought from their list"),
        "categories": _("Categories: customers who bought from their list"),
    }
    found = []
    for name, title in titles.items():
        scores = [score for score in evaluation.scores if score["list_name"] == name]
        ours = [s for s in scores if s["strategy"] in (evaluation.strategy, BEST_SELLERS)]
        if only_ours and len(ours) > 1:
            scores = ours
        if scores:
            labels = [str(length) for length, _rate in enumerate(scores[0]["hit_rate"], 1)]
            axes: Any = {"x_title": _("Items in the list"), "format": percent, "least_step": 0.001}
            found.append(Chart(title=title, labels=labels, lines=[*map(_line, scores)], **axes))
    return found


def strategy_name(score: StoredScore) -> str:
    return _("best sellers") if score["strategy"] == BEST_SELLERS else str(score["strategy"])


def rows(scores: Sequence[StoredScore], length: int) -> list[dict[str, Any]]:
    """For the admin's table."""
    return [
        {
            "list": LIST_NAMES[score["list_name"]],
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
    for name in dict.fromkeys(score["list_name"] for score in scores):
        listed = [score for score in scores if score["list_name"] == name]
        yield ""
        yield f"{name}, {listed[0]['cases']:,} cases"
        yield f"{'Length':>8}  {'Strategy':<14}{heads}"
        for length in lengths:
            for number, score in enumerate(listed):
                values = "".join(f"{score[metric][length - 1]:>10.4f}" for metric in METRICS)
                yield f"{'' if number else length:>8}  {strategy_name(score):<14}{values}"


def _line(score: StoredScore) -> Series:
    is_baseline = score["strategy"] == BEST_SELLERS
    return Series(name=strategy_name(score), values=score["hit_rate"], is_baseline=is_baseline)
