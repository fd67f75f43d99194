"""The overview of the app's health and of how good its lists are, and the list of builds."""

from typing import Any

from django.contrib import admin, messages
from django.db import router
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from django_recs import scheduling
from django_recs.admin.health import Health, ride_alongs
from django_recs.admin.read_only import PageAdmin, ReadOnlyAdmin, has_perm
from django_recs.db import tenants
from django_recs.db.bulk import primary
from django_recs.evaluating import report
from django_recs.models import Build, Evaluation, Overview
from django_recs.shop.arguments import titles


@admin.register(Overview)
class OverviewAdmin(PageAdmin):
    """Says whether anything is wrong, and how the lists did in the latest evaluation."""

    template = "admin/django_recs/overview.html"

    def get_urls(self) -> list[URLPattern]:
        return [self.button("evaluate", _evaluate, back_to="overview"), *super().get_urls()]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _may_see_builds(request)

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        evaluations = primary(Evaluation).order_by("pk")
        finished = evaluations.filter(status=Evaluation.Status.FINISHED).last()
        latest = evaluations.last()
        return {
            "health": Health(),
            "ride_alongs": titles("product", ride_alongs()).items(),
            "evaluation": finished,
            "attempt": latest if latest != finished else None,
            "outcomes": report.outcomes(finished) if finished else [],
            "charts": report.charts(finished, only_ours=True) if finished else [],
            "scores": report.rows(finished.scores) if finished else [],
            "length": report.LENGTH,
        }


def _evaluate(request: HttpRequest) -> None:
    """Asks for an evaluation in the background."""
    if not scheduling.get_runner().can_start():
        messages.warning(request, _("Nothing runs in the background. Run manage.py recs_evaluate."))
        return
    # An unfinished one may have lost its message or its process. If it is alive, it will stop.
    primary(Evaluation).exclude(status=Evaluation.Status.FINISHED).delete()
    waiting = primary(Evaluation).filter(pk=primary(Evaluation).create().pk)

    def record(error: Exception) -> None:
        waiting.update(status=Evaluation.Status.FAILED, error=str(error)[-2000:])

    tenants.on_commit(
        lambda: scheduling.start_job("evaluate", on_error=record), router.db_for_write(Evaluation)
    )
    messages.success(request, _("An evaluation has been requested."))


@admin.register(Build)
class BuildAdmin(ReadOnlyAdmin):
    """Every recent rebuild, with what it read and wrote."""

    change_list_template = "admin/django_recs/build_list.html"
    list_display = [
        *("__str__", "state", "started_at", "took", "full"),
        *("purchases", "customers", "products", "written", "short_error"),
    ]
    fields = readonly_fields = (
        *("state", "strategy", "started_at", "took", "full"),
        *("purchases", "customers", "repeat_customers", "products", "written", "error"),
    )

    def get_urls(self) -> list[URLPattern]:
        return [self.button("rebuild", _rebuild, back_to="overview"), *super().get_urls()]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _may_see_builds(request)

    @admin.display(description=_("state"))
    def state(self, build: Build) -> str:
        status = _("stopped") if _has_stopped(build) else build.get_status_display()
        return f"{status}: {build.stage}" if build.stage else str(status)

    @admin.display(description=_("took"))
    def took(self, build: Build) -> str:
        return "–" if _has_stopped(build) else f"{build.seconds:.1f} s"

    @admin.display(description=_("written"))
    def written(self, build: Build) -> str:
        size = filesizeformat(build.bytes_written)
        return _("%(rows)s rows, %(size)s") % {"rows": build.rows_written, "size": size}

    @admin.display(description=_("error"))
    def short_error(self, build: Build) -> str:
        return Truncator(build.error.partition("\n")[0]).chars(120)


def _may_see_builds(request: HttpRequest) -> bool:
    return has_perm(request, "view_build") or has_perm(request, "rebuild")


def _has_stopped(build: Build) -> bool:
    return build.status == Build.Status.RUNNING and not build.is_running()


def _rebuild(request: HttpRequest) -> None:
    scheduling.request_rebuild(at_once=True, full=True)
    if not scheduling.get_runner().automatic:
        messages.warning(request, _("A rebuild is due. Run manage.py recs_rebuild to do it."))
    else:
        messages.success(request, _("A rebuild has been requested."))
