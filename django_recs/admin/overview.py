"""The page that shows the app's health and how good its lists are."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from django_recs.admin.base import PageAdmin
from django_recs.admin.builds import may_see_builds
from django_recs.admin.health import Health
from django_recs.admin.live_build import ride_alongs
from django_recs.evaluating import queue, report
from django_recs.evaluating.outcomes import LENGTH, outcomes
from django_recs.models import Overview
from django_recs.shop.titles import titles


@admin.register(Overview)
class OverviewAdmin(PageAdmin):
    """Says whether anything is wrong, and how the lists did in the latest evaluation."""

    template = "admin/django_recs/overview.html"

    def get_urls(self) -> list[URLPattern]:
        return [self.button("evaluate", _evaluate, back_to="overview"), *super().get_urls()]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may_see_builds(request)

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        finished, latest = queue.latest_finished(), queue.latest()
        return {
            "health": Health(),
            "ride_alongs": titles("product", ride_alongs()).items(),
            "evaluation": finished,
            "attempt": latest if latest != finished else None,
            "outcomes": outcomes(finished) if finished else [],
            "charts": report.charts(finished, only_ours=True) if finished else [],
            "scores": report.rows(finished.scores, LENGTH) if finished else [],
            "length": LENGTH,
        }


def _evaluate(request: HttpRequest) -> None:
    if queue.request():
        messages.success(request, _("An evaluation has been requested."))
    else:
        messages.warning(request, _("Nothing runs in the background. Run manage.py recs_evaluate."))
