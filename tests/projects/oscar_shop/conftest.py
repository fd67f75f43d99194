import pytest
from django.core.cache import cache
from django.core.management import call_command
from django.db import transaction

from tests.projects.oscar_shop import shopping


@pytest.fixture(scope="module")
def two_tastes(django_db_setup, django_db_blocker):
    """Filled once for a module, as Oscar takes some hundred queries to place an order."""
    with django_db_blocker.unblock(), transaction.atomic():
        shopping.two_tastes()
        call_command("recs_rebuild", verbosity=0)
        yield
        transaction.set_rollback(True)


@pytest.fixture
def built(two_tastes, db):
    """A shop of cooks and runners, with a live build."""


@pytest.fixture(autouse=True)
def _media(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    cache.clear()
