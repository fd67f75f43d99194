from io import StringIO

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction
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


@pytest.fixture(scope="session")
def generated_rows(django_db_setup, django_db_blocker):
    """Every row of a small generated shop and of its build, whose weights take seconds to learn."""
    models = [
        model
        for model in apps.get_models()
        if model is User or model._meta.app_label in ("demo_shop", "django_recs")
        if not model._meta.proxy
    ]
    with django_db_blocker.unblock(), transaction.atomic():
        write(generate(seed=1, now=timezone.now(), customers=60))
        Source.objects.create(name="seed 1", is_generated=True)
        call_command("recs_rebuild", stdout=StringIO())
        rows = {model: list(model.objects.values()) for model in models}
        transaction.set_rollback(True)
    return rows


@pytest.fixture
def regular(generated_rows, db):
    """The most frequent customer of a small generated shop whose lists are built."""
    with transaction.atomic():
        for model, rows in generated_rows.items():
            model.objects.all().delete()  # Migrating has filled the tables of one row.
            model.objects.bulk_create(model(**row) for row in rows)
    return User.objects.annotate(count=Count("orders")).latest("count", "pk")
