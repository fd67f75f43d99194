"""``{% recs %}`` renders a list, and ``{% get_recs %}`` hands it over."""

import logging
from collections.abc import Sequence
from typing import Any

from django import template
from django.db import DatabaseError
from django.http import HttpRequest
from django.template import Context, TemplateSyntaxError
from django.urls import NoReverseMatch, reverse
from django.utils.safestring import SafeString

from django_recs.cache_protection import PersonalList, output_is_shared
from django_recs.conf import conf
from django_recs.db.threads import off_the_event_loop
from django_recs.pages.rendering import has_own_cards, list_context
from django_recs.pages.spec import CART, TagOptions
from django_recs.results import clicks
from django_recs.serving.recommendation import Recommendation
from django_recs.shop import title_of
from django_recs.shop.arguments import BadArgument
from django_recs.shop.schema import ShopError

logger = logging.getLogger("django_recs")

register = template.Library()
register.filter("recs_title", title_of)


@register.simple_tag(takes_context=True)
def recs(context: Context, name: str, *, defer: bool = False, **arguments: Any) -> SafeString:
    spec = _spec(name, arguments)
    is_cached = (spec.is_personal or defer or has_own_cards()) and output_is_shared()
    request = _request(context)
    if (defer or is_cached) and (url := _fragment_url()):
        try:
            signed = spec.signed()
        except (ShopError, DatabaseError):
            logger.exception("The list %s could not be deferred.", name)
            return SafeString()
        # A nonce is good for one response, so none may be stored with a cached fragment.
        placeholder = {
            "url": url,
            "list": signed,
            "nonce": "" if is_cached else _nonce(context),
        }
        return _render(context, "django_recs/deferred.html", placeholder) + _click_script(context)
    recommendations = spec.recommendations(request, personal=not (defer or is_cached))
    if not recommendations:
        return SafeString()
    values = list_context(spec, recommendations, is_cached=defer or is_cached)
    html = _render(context, spec.template, values)
    if not conf.results:
        return html
    return clicks.marked(html, name, recommendations) + _click_script(context)


@register.simple_tag(takes_context=True)
def get_recs(context: Context, name: str, **arguments: Any) -> Sequence[Recommendation]:
    spec, request = _spec(name, arguments), _request(context)
    if not spec.is_personal or output_is_shared():
        return spec.recommendations(request, personal=False)
    own = spec.recommendations(request, personal=True)
    return PersonalList(own, lambda: spec.recommendations(request, personal=False))


@register.simple_tag(takes_context=True)
def recs_clicks(context: Context, name: str, items: Sequence[Recommendation]) -> SafeString:
    """Counts clicks in a list from ``get_recs``. Goes last in the element around its links."""
    return clicks.marker(_spec(name, {}).name, items) + _click_script(context)


def _click_script(context: Context) -> SafeString:
    if not conf.results:
        return SafeString()
    return clicks.script("" if output_is_shared() else _nonce(context))


def _nonce(context: Context) -> str:
    nonce = context.get("csp_nonce", getattr(_request(context), "csp_nonce", ""))
    return "" if nonce is None else str(nonce)


def _spec(name: str, arguments: dict[str, Any]) -> TagOptions:
    if name == "also_bought":
        arguments.setdefault("product", CART)
    for number in ("limit", "offset"):
        if isinstance(text := arguments.get(number), str) and text.isdecimal():
            arguments[number] = int(text)
    try:
        return TagOptions.parse(name, **arguments)
    except (BadArgument, TypeError) as error:
        raise TemplateSyntaxError(f"In the list {name!r}: {error}") from None


def _request(context: Context) -> HttpRequest | None:
    """Never the running request: staff may be rendering an e-mail for someone else."""
    request: Any = getattr(context, "request", None) or context.get("request")
    return request if isinstance(getattr(request, "_request", request), HttpRequest) else None


def _fragment_url() -> str | None:
    try:
        return reverse("django_recs:fragment")
    except NoReverseMatch:
        return None


@off_the_event_loop
def _render(context: Context, name: str, values: dict[str, Any]) -> SafeString:
    assert context.template is not None
    with context.push(values):
        return context.template.engine.get_template(name).render(context)
