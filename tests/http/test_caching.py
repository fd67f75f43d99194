"""However a view is written, no cache keeps its personal list. Tags are in tests/pages."""

import asyncio
import re
from copy import copy
from io import BytesIO

import pytest
from asgiref.sync import async_to_sync, iscoroutinefunction, sync_to_async
from django.http import FileResponse, HttpResponse, StreamingHttpResponse
from django.template import RequestContext, Template, engines
from django.template.response import TemplateResponse
from django.test import Client
from django.urls import include, path
from django.utils.decorators import method_decorator
from django.views.decorators.cache import cache_page
from rest_framework.decorators import api_view
from rest_framework.response import Response
from rest_framework.views import APIView

from django_recs import recommend
from tests.shopping import customer, titles

pytestmark = pytest.mark.usefixtures("built")

TAG = '{% load recs %}{% recs "buy_again" %}'
LOOP = '{% load recs %}{% get_recs "buy_again" as all %}{% for r in all %}{{ r.item }}{% endfor %}'


def own(request, /, **options):
    return " ".join(titles(recommend.buy_again(request.user, **options)))


def drawn(template):
    return lambda request: Template(template).render(RequestContext(request))


def wares(content):
    return set(re.findall(r"(pan|seed)\d", content.decode()))


@pytest.fixture
def get(settings):
    """Asks a view for its page as a customer, through all middleware."""

    def call(view, name="cook0"):
        routes = [path("", view), path("recs/", include("django_recs.urls"))]
        settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": routes})
        client = Client()
        client.force_login(customer(name))
        return client.get("/")

    return call


class Wrapper:
    def __init__(self, request):
        self.wrapped = request

    def __getattr__(self, name):
        return getattr(self.wrapped, name)


class CachedMethod(APIView):
    @method_decorator(cache_page(60))
    def get(self, request):
        return Response(own(request, request=request))


@api_view()
@cache_page(60)
def cached_function(request):
    return Response(own(request))


@cache_page(60)
def plain(request):
    return HttpResponse(own(request))


@cache_page(60)
def lazy_template(request):
    return TemplateResponse(request, engines["django"].from_string(TAG))


@api_view()
@cache_page(60)
def lazy_data(request):
    return Response(own(request) for _ in range(1))


@cache_page(60)
async def in_a_task(request):
    (found,) = await asyncio.gather(recommend.abuy_again(request.user))
    return HttpResponse(" ".join(titles(found)))


async def async_copy(request):
    return await in_a_task(copy(request))


CACHED_VIEWS = {
    "DRF method": CachedMethod.as_view(),
    "DRF function": cached_function,
    "wrapper": lambda request: plain(Wrapper(request)),
    "copy": lambda request: plain(copy(request)),
    "lazy template": lambda request: lazy_template(copy(request)),
    "lazy data": lazy_data,
    "async": async_copy,
}


@pytest.mark.parametrize("view", CACHED_VIEWS.values(), ids=CACHED_VIEWS)
class TestCachePage:
    def test_it_stores_no_personal_page(self, get, view):
        assert wares(get(view, "cook0").content) == {"pan"}
        assert wares(get(view, "gardener0").content) == {"seed"}

    def test_it_stores_none_without_our_middleware(self, rf, view):
        for name, ware in (("cook0", "pan"), ("gardener0", "seed")):
            request = rf.get("/")
            request.user = customer(name)
            response = (async_to_sync(view) if iscoroutinefunction(view) else view)(request)
            assert wares(getattr(response, "render", lambda r=response: r)().content) == {ware}


def test_a_page_after_a_personal_one_is_still_stored(get):
    calls = []

    @api_view()
    @cache_page(60)
    def trending(request):
        calls.append(request)
        return Response(titles(recommend.trending(request=request)))

    get(cached_function)
    assert get(trending).content == get(trending).content
    assert len(calls) == 1


CDN_HEADERS = [
    "Akamai-Cache-Control",
    "CDN-Cache-Control",
    "Cloudflare-CDN-Cache-Control",
    "Edge-Control",
    "Surrogate-Control",
    "Vercel-CDN-Cache-Control",
    "X-Accel-Expires",
    "X-LiteSpeed-Cache-Control",
    "X-Reverse-Proxy-TTL",
    "x-cache-ttl",
]
OTHER_HEADERS = ["Access-Control-Max-Age", "X-DNS-Prefetch-Control", "X-Accel-Buffering"]


@pytest.mark.parametrize(("body", "kept"), [(own, []), (lambda request: "", CDN_HEADERS)])
def test_only_a_personal_page_loses_its_cdn_headers(get, body, kept):
    headers = dict.fromkeys(CDN_HEADERS + OTHER_HEADERS, "600")
    response = get(lambda request: HttpResponse(body(request), headers=headers))
    assert [name for name in headers if name in response] == kept + OTHER_HEADERS


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("body", [own, drawn(TAG), drawn(LOOP)], ids=["Python", "recs", "get_recs"])
@pytest.mark.django_db(transaction=True)
def test_a_stream_is_private_or_not_personal(get, body, is_async):
    def stream(headers):
        def view(request):
            async def async_chunks():
                yield "first"
                yield await sync_to_async(body)(request) if body is own else body(request)

            chunks = (body(request) if number else "first" for number in range(2))
            return StreamingHttpResponse(async_chunks() if is_async else chunks, headers=headers)

        async def read():
            return b"".join([chunk async for chunk in response])

        response = get(view)
        return response, async_to_sync(read)() if is_async else b"".join(response)

    for name, value in (
        ("Cache-Control", "public"),
        ("Cache-Control", "max-age=60"),
        ("Cache-Control", "s-maxage=60"),
        ("Edge-Control", "max-age=60"),
    ):
        response, content = stream({name: value})
        assert (response[name], wares(content)) == (value, set())
        assert content.startswith(b"first")
    for headers in ({}, {"Cache-Control": "no-cache"}, {"Cache-Control": "private, max-age=60"}):
        response, content = stream(headers)
        assert "private" in response["Cache-Control"]
        assert wares(content) == {"pan"}


def test_a_file_is_sent_as_the_view_made_it(get):
    assert "Cache-Control" not in get(lambda request: FileResponse(BytesIO(b"manual")))
