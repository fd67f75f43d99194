from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db.models import Count
from django.utils import timezone

from demo_shop.models import Category, Product, Profile, Source
from demo_shop.sources.generated import generate
from demo_shop.sources.writing import write
from tests.browser import page  # noqa: F401


@pytest.fixture
def mug(db):
    kitchen = Category.objects.create(name="Kitchen")
    return Product.objects.create(sku="MUG", title="Mug", price="14.00", category=kitchen)


@pytest.fixture
def tea(db):
    return Product.objects.create(sku="TEA", title="Tea", price="8.50")


@pytest.fixture
def customer(db):
    user = User.objects.create(username="customer-0001")
    Profile.objects.create(user=user, name="Customer 0001", taste="Likes gardening")
    return user


@pytest.fixture
def regular(db):
    """The most frequent customer of a small generated shop whose lists are built."""
    write(generate(seed=1, now=timezone.now(), customers=60))
    Source.objects.create(name="seed 1", is_generated=True)
    call_command("recs_rebuild", stdout=StringIO())
    return User.objects.annotate(count=Count("orders")).latest("count", "pk")
