import pytest
from django.core.cache import cache

from tests.browser import page  # noqa: F401


@pytest.fixture(autouse=True)
def empty_cache():
    cache.clear()
