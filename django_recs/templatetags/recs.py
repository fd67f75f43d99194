"""``{% recs %}`` renders a list, and ``{% get_recs %}`` hands it over."""

import logging
from collections.abc import Sequence
from typing import Any

from django import template
from django.db import DatabaseError
from django.http import HttpRequest
from django.template import Context, TemplateSyntaxError
from django.utils.safestring import SafeString

from django_recs.cache_protection import PersonalList, output_is_shared
from django_recs.conf import conf
from django_recs.db.threads import off_the_event_loop
from django_recs.pages import clicks
from django_recs.pages.options import TagOptions
from django_recs.pages.rendering import has_own_cards, list_context, url_if_included
from django_recs.serving.recommendation import Recommendation
from django_recs.shop import title_of
from django_recs.shop.arguments import BadArgument
from django_recs.shop.schema import ShopError

logger = logging.getLogger("django_recs")

register = template.Library()
register.filter("recs_title", title_of)


@register.simple_tag(takes_context=True)
@off_the_event_loop
def recs(context: Context, name: str, *, defer: bool = False, **arguments: Any) -> SafeString:
    """Renders a list, or a placeholder that the browser fills if the page is shared."""
    options = _options(name, arguments)
    defer = defer or (output_is_shared() and (options.is_personal or has_own_cards()))
    if defer and (url := url_if_included("fragment")):
        try:
            placeholder = {"url": url, "list": options.signed(), "nonce": _nonce(context)}
        except (ShopError, DatabaseError):
            logger.exception("The list %s could not be deferred.", name)
            return SafeString()
        return _render(context, "django_recs/deferred.html", placeholder) + _click_script(context)
    if not (recommendations := options.recommendations(_request(context), personal=not defer)):
        return SafeString()
    values = list_context(options, recommendations, is_shared=defer)
    html = _render(context, options.template, values)
    return clicks.marked(html, name, recommendations) + _click_script(context)


@register.simple_tag(takes_context=True)
def get_recs(context: Context, name: str, **arguments: Any) -> Sequence[Recommendation]:
    """Hands a list to the template, which draws it itself."""
    options, request = _options(name, arguments), _request(context)
    fetch = off_the_event_loop(options.recommendations)
    if not options.is_personal or output_is_shared():
        return fetch(request, personal=False)
    return PersonalList(fetch(request, personal=True), lambda: fetch(request, personal=False))


@register.simple_tag(takes_context=True)
@off_the_event_loop
def recs_clicks(context: Context, name: str, items: Sequence[Recommendation]) -> SafeString:
    """Counts clicks in a list from ``get_recs``. Goes last in the element around its links."""
    return clicks.marker(_options(name, {}).name, items) + _click_script(context)


def _click_script(context: Context) -> SafeString:
    return clicks.script(_nonce(context)) if conf.results else SafeString()


def _nonce(context: Context) -> str:
    if output_is_shared():
        return ""  # A nonce is good for one response, so none may be stored.
    nonce = context.get("csp_nonce", getattr(_request(context), "csp_nonce", ""))
    return "" if nonce is None else str(nonce)


def _options(name: str, arguments: dict[str, Any]) -> TagOptions:
    try:
        return TagOptions.parse(name, **arguments)
    except (BadArgument, TypeError) as error:
        raise TemplateSyntaxError(f"In the list {name!r}: {error}") from None


def _request(context: Context) -> HttpRequest | None:
    """Never the running request: staff may be rendering an e-mail for someone else."""
    request: Any = getattr(context, "request", None) or context.get("request")
    # A wrapper such as DRF's is no HttpRequest, but passes its attributes on.
    return request if hasattr(request, "META") else None


def _render(context: Context, name: str, values: dict[str, Any]) -> SafeString:
    assert context.template is not None
    with context.push(values):
        return context.template.engine.get_template(name).render(context)
