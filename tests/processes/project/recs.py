from django.conf import settings
from django.db import connection

from tests.store.recs import Store


class FragileStore(Store):
    """Its hooks fail for as long as the file ``bugs`` names them."""

    def get_lines(self):
        _fail("get_lines")
        return super().get_lines()

    def get_products(self, request):
        _fail("get_products")
        return super().get_products(request)

    def get_customer(self, request):
        _fail("get_customer")
        return super().get_customer(request)

    def get_cart(self, request):
        _fail("get_cart")
        return super().get_cart(request)

    def is_available(self, product, request):
        _fail("is_available")
        return True


def _fail(hook):
    bugs = (settings.FOLDER / "bugs").read_text().split()
    if hook in bugs:
        if "in_sql" in bugs:
            with connection.cursor() as cursor:
                cursor.execute("SELECT * FROM no_such_table")
        raise ZeroDivisionError(f"A bug in {hook}.")


class OwnDatabase:
    """A router that keeps our tables apart: on SQLite, only then can they alone be locked."""

    def db_for_read(self, model, **hints):
        return "recs" if model._meta.app_label == "django_recs" else "default"

    db_for_write = db_for_read
