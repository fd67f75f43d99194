"""What the tests of every shop's shape ask."""

from contextlib import ExitStack, contextmanager
from io import StringIO

from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.test import override_settings
from django.test.utils import CaptureQueriesContext


def run(command, *arguments):
    output = StringIO()
    call_command(command, *arguments, stdout=output)
    return output.getvalue()


def synced():
    """The last line of ``recs_sync``."""
    return run("recs_sync").splitlines()[-1]


def titles(recommendations):
    return [str(recommendation.item) for recommendation in recommendations]


def printed_shop(*arguments):
    """What ``recs_init`` prints with no ``RECS`` set, and an instance of the class in it."""
    with override_settings():
        del settings.RECS
        source = run("recs_init", *arguments)
    namespace = {}
    exec(source, namespace)
    return source, namespace["Store"]()


def paths(shop):
    """Without those for revenue, which recs_init leaves to the shop."""
    names = {name for name in dir(shop) if name.endswith("_field")}
    return {name: getattr(shop, name) for name in names - {"amount_field", "currency_field"}} | {
        "line_model": shop.line_model,
        "text_fields": list(shop.text_fields),
    }


@contextmanager
def queries(aliases=("default",)):
    """Yields a list that holds the block's SQL once it has ended."""
    statements = []
    with ExitStack() as stack:
        captures = [stack.enter_context(CaptureQueriesContext(connections[a])) for a in aliases]
        yield statements
        statements += [query["sql"] for capture in captures for query in capture]


def added_queries(action, aliases=("default",)):
    """How many more queries ``action`` takes with the app listening than without."""
    action()  # Fills the shop's own caches.
    with override_settings(RECS={}), queries(aliases) as without:
        action()
    with queries(aliases) as listening:
        action()
    return len(listening) - len(without)
