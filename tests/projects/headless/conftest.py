from random import Random
from uuid import UUID

import pytest
from django.apps import apps

from tests.projects.headless import shopping
from tests.real_shops import run


@pytest.fixture(autouse=True)
def _seeded_keys(monkeypatch):
    """Keys break ties in a list, so each run must draw the same."""
    random = Random(0)
    for model in apps.get_app_config("headless").get_models():
        monkeypatch.setattr(
            model._meta.pk, "_get_default", lambda: UUID(int=random.getrandbits(128), version=4)
        )


@pytest.fixture
def built(db):
    shopping.two_tastes()
    run("recs_rebuild")
