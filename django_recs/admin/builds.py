"""The list of builds, and the rebuild button."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from django_recs import scheduling
from django_recs.admin.base import ReadOnlyAdmin, has_perm
from django_recs.models import Build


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
        return may_see_builds(request)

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


def may_see_builds(request: HttpRequest) -> bool:
    return has_perm(request, "view_build") or has_perm(request, "rebuild")


def _has_stopped(build: Build) -> bool:
    return build.status == Build.Status.RUNNING and not build.is_running()


def _rebuild(request: HttpRequest) -> None:
    scheduling.request_rebuild(at_once=True, full=True)
    if not scheduling.get_runner().automatic:
        messages.warning(request, _("A rebuild is due. Run manage.py recs_rebuild to do it."))
    else:
        messages.success(request, _("A rebuild has been requested."))
