"""The private interfaces that the app relies on still behave as it expects."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from celery import Celery
from django.http import HttpResponse
from django.template import Context, Engine, Library, Node, NodeList, Template, Variable
from django.templatetags.cache import CacheNode
from django.views.decorators.cache import cache_page
from rest_framework.request import Request

from django_recs import internals
from django_recs.http import caching
from tests.store.models import OrderLine, Product


def test_a_test_run_is_told_from_a_site_that_imports_the_test_tools():
    site = (
        "import django.test.utils; from django_recs import internals;"
        "assert not internals.under_test()"
    )
    assert internals.under_test()
    assert subprocess.run([sys.executable, "-c", site]).returncode == 0


def test_a_celery_app_that_another_thread_made_is_found():
    with ThreadPoolExecutor() as pool:
        app = pool.submit(Celery, "elsewhere").result()
    assert app in internals.celery_apps()


def test_only_a_join_to_many_rows_may_repeat_a_line():
    assert not internals.may_repeat_rows(OrderLine.objects.filter(order__user__username="c"))
    assert internals.may_repeat_rows(OrderLine.objects.filter(order__lines__quantity=1))
    assert internals.may_repeat_rows(OrderLine.objects.filter(order__user__groups__name="trade"))


def test_a_queryset_of_parents_is_told_from_others():
    products, parent = Product.objects.filter(is_active=True), Product._meta.get_field("parent")
    assert internals.filters_for_null(products.filter(parent=None), parent)
    assert not internals.filters_for_null(products.filter(parent__isnull=False), parent)
    assert not internals.filters_for_null(products.filter(category=None), parent)


def test_the_page_cache_asks_before_it_stores(rf):
    calls = []

    @cache_page(60)
    def view(request):
        calls.append(request.path)
        if request.path == "/personal/":
            caching.keep_private(None)
        return HttpResponse()

    for path in ["/personal/", "/public/"] * 2:
        view(rf.get(path))
    assert calls == ["/personal/", "/public/", "/personal/"]


def test_the_cache_tag_and_its_subclasses_are_noticed():
    class Probe(Node):
        def render(self, context):
            return str(caching.output_is_shared())

    class OwnRender(CacheNode):
        render = Probe.render

    arguments = (NodeList([Probe()]), Variable("60"), "name", [], None)
    assert CacheNode(*arguments).render(Context()) == "True"
    assert NodeList([OwnRender(*arguments), Probe()]).render(Context()) == "TrueFalse"


def test_a_request_that_no_authenticator_knows_keeps_the_middlewares_user(rf):
    request = rf.get("/")
    request.user = "the shop's user"
    wrapped = type("Wrapped", (internals.KeepsMiddlewareUser, Request), {})(request)
    assert wrapped.user == request.user == "the shop's user"
    assert wrapped.successful_authenticator is wrapped.auth is None


def test_a_page_and_its_includes_share_one_state():
    context, seen = Context(), []
    context["note"] = lambda: seen.append(internals.state_of_outermost_template(context)) or ""
    context["part"] = Template("{{ note }}")
    for _ in range(2):
        Template("{{ note }}{% include part %}").render(context)
    assert seen[0] is seen[1] is not seen[2]


def test_a_querysets_prefetches_are_listed():
    products = Product.objects.prefetch_related("category").prefetch_related("parent")
    assert internals.prefetches_of(products) == ("category", "parent")


def test_a_querysets_sql_keeps_its_values_as_parameters():
    sql, params = internals.sql_of(Product.objects.filter(title="it's"))
    assert sql.startswith("SELECT")
    assert params == ("it's",)


def test_djangos_request_is_found_inside_a_wrapper(rf):
    request = rf.get("/")
    assert internals.unwrapped(Request(request)) is internals.unwrapped(request) is request


def test_a_simple_tags_arguments_can_be_replaced_and_the_next_tag_seen():
    library, seen = Library(), []
    library.simple_tag(lambda word: word, name="say")

    class Other(internals.ResolvesArguments):
        def get_resolved_arguments(self, context):
            (word,), _ = super().get_resolved_arguments(context)
            return [word.upper()], {}

    @library.tag
    def shout(parser, token):
        seen.append(getattr(internals.next_block_tag(parser), "contents", None))
        return Other(library.tags["say"](parser, token))

    engine = Engine()
    engine.template_builtins.append(library)
    template = engine.from_string("{% shout 'a' %}-{{ b }}{% shout 'c' %}")
    assert template.render(Context()) == "A-C"
    assert seen == ["shout 'c'", None]
