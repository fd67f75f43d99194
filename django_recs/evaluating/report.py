"""An evaluation's scores for people to read: as verdicts, as charts and as a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.formats import number_format
from django.utils.timesince import timesince
from django.utils.translation import gettext as _

from django_recs.engine.strategies import BEST_SELLERS
from django_recs.evaluating.charts import Chart, Series
from django_recs.lists import LISTS
from django_recs.models import Evaluation
from django_recs.models.rules import LIST_NAMES

METRICS = {"ndcg": "NDCG", "recall": "Recall", "coverage": "Coverage", "hit_rate": "Hit rate"}

# One list's scores under one strategy, as ``Evaluation.scores`` holds them.
StoredScore = dict[str, Any]

WINDOWS = 4
# Lists are judged at this length, or at the longest at which best sellers hit less often than this.
LENGTH, NEARLY_ALWAYS = 10, 0.9
# Chance moves a difference by more than this many standard errors once in twenty times.
BEYOND_CHANCE = 1.96


def seconds_per_window(purchases: int, strategies: int) -> float:
    """A first guess, from one core of a server. Learning the weights takes most of it."""
    return 9 + purchases * (25 + 6 * strategies) / 1e6


def in_minutes(seconds: float) -> str:
    now = timezone.now()
    return timesince(now - timedelta(minutes=max(round(seconds / 60), 1)), now)


def percent(share: float) -> str:
    value = round(share * 100, 1)
    return f"{number_format(value, 0 if value.is_integer() else 1)}%"


def title_of_list(name: str) -> str:
    """Returns the title of a list, or of one of the two places that are scored as well."""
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
        hit_rates = {score["strategy"]: score["hit_rate"] for score in scores}
        lines = [
            Series(name=names[strategy], values=values, is_baseline=strategy == BEST_SELLERS)
            for strategy, values in hit_rates.items()
            if strategy in names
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


def table(scores: Sequence[StoredScore], lengths: Sequence[int]) -> str:
    """Every strategy and measure, in columns of plain text."""
    heads, lines = "".join(f"{title:>10}" for title in METRICS.values()), []
    for name, listed in _by_list(scores).items():
        lines += ["", f"{name}, {listed[0]['cases']:,} cases"]
        lines.append(f"{'Length':>8}  {'Strategy':<14}{heads}")
        for length in lengths:
            for number, score in enumerate(listed):
                values = "".join(f"{score[metric][length - 1]:>10.4f}" for metric in METRICS)
                lines.append(f"{'' if number else length:>8}  {strategy_name(score):<14}{values}")
    return "\n".join(lines)


def _by_list(scores: Sequence[StoredScore]) -> dict[str, list[StoredScore]]:
    names = dict.fromkeys(score["list_name"] for score in scores)
    return {name: [score for score in scores if score["list_name"] == name] for name in names}


@dataclass(frozen=True)
class Outcome:
    """One list's hit rate beside that of best sellers."""

    title: str
    length: int
    ours: float
    best_sellers: float
    cases: int

    @property
    def percentages(self) -> tuple[str, str]:
        return percent(self.ours), percent(self.best_sellers)

    @property
    def verdict(self) -> str:
        if self.ours == self.best_sellers == 1:
            return _("too narrow a choice to compare")
        pooled = (self.ours + self.best_sellers) / 2
        standard_error = math.sqrt(2 * pooled * (1 - pooled) / self.cases)
        if abs(self.ours - self.best_sellers) <= BEYOND_CHANCE * standard_error:
            return _("not clearly different from best sellers")
        if self.ours < self.best_sellers:
            return _("worse than best sellers")
        if not self.best_sellers:
            return _("better than best sellers")
        ratio = self.ours / self.best_sellers
        if ratio < 2:
            return _("%(gain)s better than best sellers") % {"gain": percent(round(ratio - 1, 2))}
        return _("%(ratio)s times as good as best sellers") % {
            "ratio": number_format(round(ratio, 1))
        }

    @property
    def sentence(self) -> str:
        ours, best_sellers = self.percentages
        return _(
            "“%(list)s” is %(verdict)s: %(ours)s of its lists of %(length)s held something that "
            "the customer went on to buy, against %(best_sellers)s."
        ) % {
            "list": self.title,
            "verdict": self.verdict,
            "ours": ours,
            "length": self.length,
            "best_sellers": best_sellers,
        }


def outcomes(evaluation: Evaluation) -> list[Outcome]:
    """Sets each list beside best sellers. Empty if the shop's strategy was not evaluated."""
    found = []
    for name, scores in _by_list(evaluation.scores).items():
        hits = {score["strategy"]: score["hit_rate"][:LENGTH] for score in scores}
        # A list that holds all there is, as of a few categories, hits whatever its order.
        length = max(sum(rate < NEARLY_ALWAYS for rate in hits[BEST_SELLERS]), 1)
        if evaluation.strategy in hits:
            ours, theirs = hits[evaluation.strategy][length - 1], hits[BEST_SELLERS][length - 1]
            found.append(Outcome(title_of_list(name), length, ours, theirs, scores[0]["cases"]))
    return found
