"""An evaluation in a merchant's words: do the shop's lists beat best sellers, and by how much?"""

import math
from dataclasses import dataclass

from django.utils.formats import number_format
from django.utils.translation import gettext as _

from django_recs.engine.strategies import BEST_SELLERS
from django_recs.evaluating.report import percent, title_of_list
from django_recs.models import Evaluation

# Lists are judged at this length.
LENGTH = 10
# Chance moves a difference by more than this many standard errors once in twenty times.
BEYOND_CHANCE = 1.96


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One list's hit rate beside that of best sellers."""

    title: str
    ours: float
    best_sellers: float
    cases: int

    @property
    def percentages(self) -> tuple[str, str]:
        return percent(self.ours), percent(self.best_sellers)

    @property
    def verdict(self) -> str:
        pooled = (self.ours + self.best_sellers) / 2
        standard_error = math.sqrt(2 * pooled * (1 - pooled) / self.cases)
        if abs(self.ours - self.best_sellers) <= BEYOND_CHANCE * standard_error:
            return _("not clearly different from best sellers")
        if self.ours < self.best_sellers:
            return _("worse than best sellers")
        if not self.best_sellers:
            return _("better than best sellers")
        if (ratio := self.ours / self.best_sellers) < 2:
            return _("%(gain)s better than best sellers") % {"gain": percent(round(ratio - 1, 2))}
        return _("%(ratio)s times as good as best sellers") % {
            "ratio": number_format(round(ratio, 1))
        }

    @property
    def sentence(self) -> str:
        ours, best_sellers = self.percentages
        return _(
            "“%(list)s” is %(verdict)s: %(ours)s of its lists held something that the customer "
            "went on to buy, against %(best_sellers)s."
        ) % {
            "list": self.title,
            "verdict": self.verdict,
            "ours": ours,
            "best_sellers": best_sellers,
        }


def outcomes(evaluation: Evaluation) -> list[Outcome]:
    """Empty if the shop's own strategy was not among those evaluated."""
    hits = {(s["list_name"], s["strategy"]): s["hit_rate"][LENGTH - 1] for s in evaluation.scores}
    return [
        Outcome(
            title=title_of_list(name),
            ours=hits[name, evaluation.strategy],
            best_sellers=hits[name, BEST_SELLERS],
            cases=score["cases"],
        )
        for score in evaluation.scores
        if score["strategy"] == BEST_SELLERS
        and ((name := score["list_name"]), evaluation.strategy) in hits
    ]
