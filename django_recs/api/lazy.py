from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.utils.module_loading import import_string


class LazyView:
    """A DRF view, imported when first used: every ``manage.py`` command loads the URLs."""

    # As on any DRF view: it checks the CSRF token and the caller itself.
    csrf_exempt = True
    login_required = False
    # With cls, what schema generators read.
    initkwargs: dict[str, Any] = {}

    def __init__(self, name: str) -> None:
        self.__name__ = self.__qualname__ = name

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self._view(request)

    @cached_property
    def cls(self) -> Any:
        return import_string(f"django_recs.api.views.{self.__name__}")

    @cached_property
    def _view(self) -> Callable[[HttpRequest], HttpResponseBase]:
        return self.cls.as_view()  # type: ignore[no-any-return]
