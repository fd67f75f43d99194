"""What the lists earn."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_recs import scheduling
from django_recs.admin.base import PageAdmin, button_view
from django_recs.conf import conf
from django_recs.models import Reckoning, Tally
from django_recs.models.rules import LIST_NAMES
from django_recs.results import counting
from django_recs.serving import holdout
from django_recs.shop import clock, get_shop

PERIODS = {"7": 7, "30": 30, "90": 90, "365": 365}


@admin.register(Tally)
class ResultsAdmin(PageAdmin):
    template = "admin/django_recs/results.html"
    title = gettext_lazy("Results")

    def get_urls(self) -> list[URLPattern]:
        view = button_view(self.admin_site, _count, needs="view_tally", back_to="tally")
        return [path("count/", view, name="django_recs_count"), *super().get_urls()]

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        # Here, as every manage.py command imports the admin.
        from django_recs.results.comparison import MIN_BUYERS, Measure
        from django_recs.results.summary import Summary

        counting.flush()
        days = PERIODS.get(request.GET.get("days", ""), 30)
        list_name = name if (name := request.GET.get("list")) in LIST_NAMES else ""
        summary, last = Summary(days, list_name or ""), Reckoning.load()
        is_current = holdout.share() in (0, last.share)
        return {
            "is_on": conf.results,
            "has_revenue": get_shop().schema.amount is not None,
            "days": days,
            "periods": PERIODS.values(),
            "list_name": list_name,
            "list_names": LIST_NAMES.items(),
            "total": summary.total,
            "by_list": [
                (title, summary.by_list[name])
                for name, title in LIST_NAMES.items()
                if name in summary.by_list
            ],
            "by_day": list(summary.by_day.items())[::-1],
            "charts": summary.charts(),
            "counted_at": clock.to_datetime(last.timestamp) if last.timestamp else None,
            "held_out_percentage": 100 * holdout.share() / holdout.WHOLE,
            "measures": [Measure.from_dict(one) for one in last.measures] if is_current else [],
            "min_buyers": MIN_BUYERS,
        }


def _count(request: HttpRequest) -> None:
    if conf.results and scheduling.start_job("count_results"):
        messages.success(request, _("Orders are being counted. Reload this page in a moment."))
    else:
        messages.warning(request, _("Orders are counted by manage.py recs_rebuild."))
