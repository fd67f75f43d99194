"""The private interfaces that the app relies on still behave as it expects."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from celery import Celery

from django_recs import internals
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
