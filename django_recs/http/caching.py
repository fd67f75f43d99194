"""Keeps one customer's list from reaching another through a cache, with nothing to set up.

A shop adds caching long after it adds a list, and nothing fails when the two meet. So serving calls
``keep_private`` whenever a list draws on a customer, a cart or a visit, and each cache is handled:

- Django's page cache does not store that page, and proxies are told not to.
- ``{% cache %}`` stores whatever is drawn in it, so tags draw nothing personal there.
- A stream's headers leave before its lists are made. One that the view opened to shared caches
  gets no personal list, and any other is marked private.
"""

import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar
from weakref import WeakSet

from django.http import HttpRequest, HttpResponseBase
from django.template import Context
from django.utils.cache import add_never_cache_headers, patch_cache_control
from django.utils.crypto import salted_hmac
from django.utils.html import escape

from django_recs import internals

T = TypeVar("T")

# Each CDN and proxy has a header of its own that overrides Cache-Control, and new ones keep coming:
# CDN-Cache-Control, Surrogate-Control, Edge-Control, X-Accel-Expires, X-Reverse-Proxy-TTL.
_CACHING_HEADER = re.compile(
    r"(^|^x-|(cach|cdn|surrogate|edge|accel|proxy|varnish).*)(control|expires|ttl|max-?age)$", re.I
)
_SHARING_DIRECTIVE = re.compile(r"public|max-?age=0*[1-9]", re.I)


class _Page:
    """The response that is being made for one request."""

    is_personal = False


# A list may be asked for with a wrapper or a copy of the request, or with none, so the pages are
# also found through the context. Each is held weakly, and ends with its request.
_pages: ContextVar[WeakSet[_Page]] = ContextVar("django_recs_pages")
_in_cache_tag = ContextVar("django_recs_in_cache_tag", default=False)
_in_public_stream = ContextVar("django_recs_in_public_stream", default=False)


@cache
def install() -> None:
    """Runs once, although a test that changes ``INSTALLED_APPS`` makes the app ready again."""
    internals.hook_page_cache(on_lookup=watch, may_store=lambda r: not _page_of(r).is_personal)
    internals.hook_cache_tag(partial(_turned_on, _in_cache_tag), _with_this_nonce)


def watch(request: HttpRequest) -> None:
    """From here on, any personal list counts as part of this request's page."""
    _pages.set(WeakSet([*_pages.get(()), _page_of(request)]))


def keep_private(request: HttpRequest | None) -> None:
    """The page holds something of one customer's, and no cache may keep it."""
    for page in _pages.get(()):
        page.is_personal = True
    if request is not None:
        _page_of(request).is_personal = True


def protect(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    """Has the last word on the caching headers, after the view and all other middleware."""
    if _page_of(request).is_personal:
        for header in list(filter(_CACHING_HEADER.search, response.headers)):
            del response[header]
        add_never_cache_headers(response)
    elif response.streaming and getattr(response, "file_to_stream", None) is None:
        _protect_stream(response)
    return response


def in_public_stream() -> bool:
    """Whether the headers have left already, and allow a shared cache to store what follows."""
    return _in_public_stream.get()


def output_is_shared() -> bool:
    """Whether what a template draws now may be stored and shown to other callers."""
    return _in_cache_tag.get() or _in_public_stream.get()


def nonce_for(context: Context) -> str:
    """The page's CSP nonce. It is good for one response, so shared output never holds it."""
    if output_is_shared():
        return _stored_nonce() if _in_cache_tag.get() else ""
    request = getattr(context, "request", None) or context.get("request")
    nonce = context.get("csp_nonce", getattr(request, "csp_nonce", ""))
    return "" if nonce is None else str(nonce)


def _stored_nonce() -> str:
    """Stands for the nonce in a cached fragment. It is secret, so injected markup cannot ask."""
    return salted_hmac("django_recs.nonce", "", algorithm="sha256").hexdigest()


def _with_this_nonce(html: Any, context: Context) -> Any:
    if isinstance(html, str) and ' nonce="' in html and _stored_nonce() in html:
        return html.replace(_stored_nonce(), escape(nonce_for(context)))
    return html


class PersonalList(Sequence[T]):
    """A caller's list, which turns into the visitor's when it is read inside ``{% cache %}``."""

    def __init__(self, own: list[T], visitors: Callable[[], list[T]]) -> None:
        self._own, self._visitors = own, cache(visitors)

    def __len__(self) -> int:
        return len(self._current())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return PersonalList(self._own[index], lambda: self._visitors()[index])
        return self._current()[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._current() == list(other)

    def __repr__(self) -> str:
        return repr(self._current())

    def _current(self) -> list[T]:
        return self._visitors() if output_is_shared() else self._own


def _page_of(request: Any) -> _Page:
    if not hasattr(request, "_recs_page"):
        request._recs_page = _Page()
    return request._recs_page  # type: ignore[no-any-return]


def _protect_stream(response: Any) -> None:
    if not _is_open_to_shared_caches(response):
        patch_cache_control(response, private=True)
    elif response.is_async:
        response.streaming_content = _public_async_stream(response.streaming_content)
    else:
        response.streaming_content = _public_stream(response.streaming_content)


def _is_open_to_shared_caches(response: HttpResponseBase) -> bool:
    headers = {name.lower() for name in response.headers if _CACHING_HEADER.search(name)}
    if headers - {"cache-control", "expires"}:
        return True
    directives = response.get("Cache-Control", "").lower()
    if "private" in directives or "no-store" in directives:
        return False
    return "expires" in headers or bool(_SHARING_DIRECTIVE.search(directives))


def _public_stream(chunks: Iterator[bytes]) -> Iterator[bytes]:
    while True:
        with _turned_on(_in_public_stream):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


async def _public_async_stream(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    while True:
        with _turned_on(_in_public_stream):
            chunk = await anext(chunks, None)
        if chunk is None:
            return
        yield chunk


@contextmanager
def _turned_on(flag: ContextVar[bool]) -> Iterator[None]:
    token = flag.set(True)
    try:
        yield
    finally:
        flag.reset(token)
