from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST, require_safe

# A list in the admin pages through at most this many rows; search finds the rest.
MAX_ROWS_LISTED = 10_000


class CappedPaginator(Paginator):  # type: ignore[type-arg]
    """Never counts a whole table."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[:MAX_ROWS_LISTED].count())


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    ordering = ["-pk"]
    sortable_by = ()
    actions = None

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        """A filter typed into the address could read the whole table."""
        return lookup.removesuffix("__exact") in self.list_filter

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class PageAdmin(ReadOnlyAdmin):
    """One page of the console, in the place of a model's list."""

    template: str
    title: Any

    def get_urls(self) -> list[URLPattern]:
        name = f"django_recs_{self.opts.model_name}_changelist"
        return [path("", self.admin_site.admin_view(require_safe(self.page)), name=name)]

    def page(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        request.current_app = self.admin_site.name
        context = {**self.admin_site.each_context(request), "title": self.title, "opts": self.opts}
        return TemplateResponse(request, self.template, {**context, **self.get_context(request)})

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        raise NotImplementedError


def has_perm(request: Any, codename: str) -> bool:
    return bool(request.user.has_perm(f"django_recs.{codename}"))


def button_view(
    site: admin.AdminSite, act: Callable[[HttpRequest], None], *, needs: str, back_to: str
) -> Callable[..., HttpResponse]:
    """A button's POST, which leads back to the page of the model ``back_to``."""

    def view(request: HttpRequest) -> HttpResponse:
        if not has_perm(request, needs):
            raise PermissionDenied
        act(request)
        return redirect(f"{site.name}:django_recs_{back_to}_changelist")

    return site.admin_view(require_POST(view))
