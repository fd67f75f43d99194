"""Who is calling, as the ``Shop`` class tells it, and which request that class is shown."""

from collections.abc import Callable, Container, Iterator, Mapping
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db import router
from django.http import HttpRequest

from django_recs.db.guard import errors_logged, savepoint
from django_recs.http.caching import keep_private
from django_recs.internals import unwrapped
from django_recs.shop import get_shop
from django_recs.shop.arguments import as_list, customer_key, product_keys
from django_recs.shop.paths import is_user_model

# What a request says of the site and the page. Anything else may tell who is calling.
_PAGE_VALUES = ("path", "path_info", "method", "GET", "resolver_match", "urlconf", "LANGUAGE_CODE")
_SITE_VALUES = ("site", "_wagtail_site", "tenant", "storefront")
_URL_METHODS = (
    "scheme",
    "is_secure",
    "get_host",
    "get_port",
    "get_full_path",
    "build_absolute_uri",
)
_SITE_HEADERS = ("HTTP_HOST", "HTTP_X_FORWARDED_HOST", "SERVER_NAME", "SERVER_PORT", "SCRIPT_NAME")
_IMPERSONAL = frozenset((*_PAGE_VALUES, *_SITE_VALUES, *_URL_METHODS, *_SITE_HEADERS, "HOST"))


def customer_of(request: HttpRequest) -> Any:
    """Returns the caller, or None for a visitor and after a bug in ``get_customer``."""
    with errors_logged("The shop could not tell who is calling; a visitor is assumed."):
        shop = get_shop()
        with savepoint(router.db_for_read(shop.schema.customer_model or shop.schema.line_model)):
            customer = shop.get_customer(request)
            return None if customer_key(shop.schema, customer) is None else customer
    return None


def is_same_customer(one: Any, other: Any) -> bool:
    """Compares by key, so an address in other letters is the same, and so are two visitors."""
    if one is other:
        return True
    schema = get_shop().schema
    return customer_key(schema, one) == customer_key(schema, other)


def cart_of(request: HttpRequest, parents: Container[str] = ()) -> list[str]:
    """The keys of the cart's products."""
    with errors_logged("The shop could not tell what is in the cart; it is taken as empty."):
        shop = get_shop()
        with savepoint(router.db_for_read(shop.schema.product_model)):
            return product_keys(shop.schema, as_list(shop.get_cart(request)), parents)
    return []


def may_track(request: HttpRequest) -> bool:
    with errors_logged("The shop could not tell whether the caller may be tracked; they are not."):
        shop = get_shop()
        with savepoint(router.db_for_read(shop.schema.line_model)):
            return bool(shop.may_track(request))
    return False


def request_for(customer: Any, request: HttpRequest | None) -> HttpRequest | None:
    """The request for this customer's list. It is the caller's, unless they are someone else."""
    if request is None or customer_key(get_shop().schema, customer) is None:
        return request
    if customer is getattr(request, "user", None):
        return request
    calling = customer_of(request)
    is_signed_in = getattr(getattr(request, "user", None), "is_authenticated", False)
    if is_same_customer(customer, calling) or (calling is None and not is_signed_in):
        return request
    return OnBehalf(request, customer)


class OnBehalf(HttpRequest):
    """A request for the same page, as a customer or a visitor would have made it.

    It holds nothing of the real caller, so neither their cart nor what only they may see counts.
    """

    def __init__(self, request: HttpRequest, customer: Any = None) -> None:
        super().__init__()
        real, self.customer_served = unwrapped(request), customer
        self._scheme = real.scheme
        self.META = {name: real.META[name] for name in _SITE_HEADERS if name in real.META}
        for name in (*_PAGE_VALUES, *_SITE_VALUES):
            if hasattr(real, name):
                setattr(self, name, getattr(real, name))
        if hasattr(real, "session"):
            self.session = real.session.__class__()

    def _get_scheme(self) -> Any:
        return self._scheme

    @cached_property
    def user(self) -> Any:  # type: ignore[override]
        user = getattr(self.customer_served, "user", self.customer_served)
        if hasattr(user, "_meta") and is_user_model(user.__class__):
            return user
        if not apps.is_installed("django.contrib.auth"):
            return None
        # Not at the top: without that app, its models cannot be imported.
        from django.contrib.auth.models import AnonymousUser

        return AnonymousUser()


def watched(request: HttpRequest | None) -> Any:
    """The request as the shop's methods get it. Reading the caller makes the page private."""
    return None if request is None else _WatchedRequest(request)


def was_read(request: Any) -> bool:
    """Whether a request from ``watched`` was asked for anything that may differ by caller."""
    return request is not None and "_recs_was_read" in vars(request)


class _WatchedRequest:
    def __init__(self, request: HttpRequest) -> None:
        vars(self)["_recs_request"] = request

    def _recs_report(self) -> None:
        vars(self)["_recs_was_read"] = True
        request = self._recs_request
        # What a stand-in for any visitor gets is the same for everyone.
        if not isinstance(request, OnBehalf) or request.customer_served is not None:
            keep_private(request)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._recs_request.__class__

    def __getattr__(self, name: str) -> Any:
        if name in ("META", "headers"):
            return _WatchedHeaders(getattr(self._recs_request, name), self._recs_report)
        if name not in _IMPERSONAL:
            self._recs_report()
        return getattr(self._recs_request, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._recs_request, name, value)


class _WatchedHeaders(Mapping[str, Any]):
    def __init__(self, headers: Mapping[str, Any], report: Callable[[], None]) -> None:
        self._headers, self._report = headers, report

    def __getitem__(self, name: str) -> Any:
        if name.upper() not in _IMPERSONAL:
            self._report()
        return self._headers[name]

    def __iter__(self) -> Iterator[str]:
        self._report()
        return iter(self._headers)

    def __len__(self) -> int:
        return len(self._headers)
