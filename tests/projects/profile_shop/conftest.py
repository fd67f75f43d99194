import pytest
from django.db import connections

from tests.projects.profile_shop import shopping
from tests.projects.profile_shop.replication import catch_up, refuse_writes
from tests.real_shops import run


@pytest.fixture
def filled(db):
    """In every test, a write to the replica is an error."""
    with connections["replica"].execute_wrapper(refuse_writes):
        shopping.two_tastes()
        yield


@pytest.fixture
def built(filled):
    run("recs_rebuild")
    catch_up()
