"""Every use of a private interface of Django, Celery or DRF, with the reason that it must stay.

``tests/test_internals.py`` tries each of them, so a release that changes one fails there first.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

from django.db.models import ForeignObjectRel, QuerySet
from django.middleware.cache import FetchFromCacheMiddleware, UpdateCacheMiddleware
from django.template.base import TokenType
from django.template.library import SimpleNode
from django.templatetags.cache import CacheNode


def under_test() -> bool:
    """Whether Django's test runner or pytest-django has set up the test environment.

    The public signs mislead. ``mail.outbox`` also appears on a site that uses the in-memory mail
    backend, and a test may override ``ALLOWED_HOSTS``.
    """
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


def celery_apps() -> list[Any]:
    """All Celery apps of this process, without importing Celery if the project has not.

    The public ``current_app`` is per thread, so it misses an app that another thread imported.
    """
    state = sys.modules.get("celery._state")
    return list(state._get_active_apps()) if state else []


def may_repeat_rows(rows: QuerySet[Any]) -> bool:
    """Whether a queryset joins a to-many relation, or groups its rows.

    Nothing public tells, and guarding every queryset against repeats would slow each rebuild.
    """
    query = rows.query
    joins = (getattr(join, "join_field", None) for join in query.alias_map.values())
    to_many = any(isinstance(join, ForeignObjectRel) and not join.one_to_one for join in joins)
    return bool(to_many or query.distinct or query.group_by)


def hook_page_cache(*, on_lookup: Callable[[Any], None], may_store: Callable[[Any], bool]) -> None:
    """Shows each request that ``cache_page`` or the site-wide cache handles to two callbacks.

    ``cache_page`` stores a page before any middleware sees it. It asks only the request object that
    it was given, which may be a wrapper or a copy that we never meet, and it sends no signal.
    """

    def look_up(original: Any, middleware: Any, request: Any) -> Any:
        on_lookup(request)
        return original(middleware, request)

    def should_store(original: Any, middleware: Any, request: Any, response: Any) -> Any:
        return may_store(request) and original(middleware, request, response)

    _wrap(FetchFromCacheMiddleware, "process_request", look_up)
    _wrap(UpdateCacheMiddleware, "_should_update_cache", should_store)


def hook_cache_tag(around: Callable[[], AbstractContextManager[None]], finish: Any) -> None:
    """Renders each ``{% cache %}`` block inside ``around()``, and passes it through ``finish``.

    The tag leaves no trace in the template's context, so an included template cannot tell.
    """

    def render(original: Any, node: Any, context: Any) -> Any:
        with around():
            html = original(node, context)
        return finish(html, context)

    _wrap(CacheNode, "render", render)
    # Other packages' tags replace render() in a subclass, but templates enter them through this.
    _wrap(CacheNode, "render_annotated", render)


class KeepsMiddlewareUser:
    """For DRF's ``Request`` in a project without ``contrib.auth``.

    When no authenticator knows the caller, DRF imports ``AnonymousUser``, which fails there, and
    overwrites the user that the shop's middleware has set. Only a project-wide setting stops it.
    """

    _request: Any

    def _not_authenticated(self) -> None:
        self._authenticator = self._auth = None
        self._user = getattr(self._request, "user", None)


def prefetches_of(queryset: Any) -> tuple[Any, ...]:
    """What a queryset will prefetch. The public interface can only add to that, or clear it."""
    return tuple(queryset._prefetch_related_lookups)


def sql_of(queryset: QuerySet[Any, Any]) -> tuple[str, Any]:
    """Its SELECT and the parameters, to wrap in SQL of ours. ``str(query)`` quotes nothing."""
    return queryset.query.get_compiler(queryset.db).as_sql()  # type: ignore[no-any-return]


def unwrapped(request: Any) -> Any:
    """Django's own request inside DRF's. A copy of the wrapper would share its user with it."""
    return getattr(request, "_request", request)


def filters_for_null(queryset: Any, field: Any) -> bool:
    """Whether a queryset has a filter such as ``field=None``.

    Its rows cannot tell: a queryset of parents looks like one whose variants are all hidden.
    """
    return any(
        getattr(leaf, "lookup_name", None) == "isnull"
        and leaf.rhs
        and getattr(leaf.lhs, "target", None) == field
        for leaf in queryset.query.where.leaves()
    )


def state_of_outermost_template(context: Any) -> dict[Any, Any]:
    """Lasts as long as the page is being rendered, and is the same in every included template.

    The public ``render_context`` starts afresh in each of those.
    """
    return context.render_context.dicts[:2][-1]  # type: ignore[no-any-return]


class ResolvesArguments(SimpleNode):
    """What ``simple_tag`` compiles to, for a subclass that overrides ``get_resolved_arguments``.

    Nothing public reads a tag's arguments apart from calling it.
    """

    def __init__(self, tag: Any) -> None:
        super().__init__(tag.func, tag.takes_context, tag.args, tag.kwargs, tag.target_var)


def next_block_tag(parser: Any) -> Any:
    """The token of the next ``{% %}``, if any. The public ``parse`` consumes what it passes."""
    return next((one for one in reversed(parser.tokens) if one.token_type is TokenType.BLOCK), None)


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(lambda *args, **kw: wrapper(original, *args, **kw)))
