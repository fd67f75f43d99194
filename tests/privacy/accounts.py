"""Ways to give an account a history, and to take the account away."""

from django.core.management import call_command
from django.db import connection

from django_recs import history
from django_recs.models import Purchase, Similarity
from django_recs.shop.keys import unpack
from tests.shopping import customer, product


def account(name):
    user = customer(name)
    user.email = f"{name}@example.com"
    user.save()
    return user


def import_rows(folder, *rows, field="email"):
    """Each row is a buyer's name in the file, an order's number and a product's title."""
    path = folder / f"orders{len(list(folder.iterdir()))}.csv"
    lines = [f"{buyer},{number},{product(title).pk},2024-05-06" for buyer, number, title in rows]
    path.write_text("\n".join(["customer,order,product,date", *lines, ""]))
    call_command("recs_import", path, customer_field=field, verbosity=0)


def imported():
    return Purchase.objects.filter(source__startswith="import")


def rows_naming(key):
    """The customers whose stored rows, of any build, hold this key: as their own, or another's."""
    rows = Similarity.objects.filter(kind="customer").values_list("key", "neighbours")
    return [own for own, neighbours in rows if str(key) in (own, *unpack(neighbours))]


def delete_by_sql(user):
    with connection.cursor() as cursor:
        cursor.execute("UPDATE store_order SET user_id = NULL WHERE user_id = %s", [user.pk])
        cursor.execute("DELETE FROM auth_user WHERE id = %s", [user.pk])


ERASURES = {
    "forget": history.forget,
    "delete": lambda user: user.delete(),
    "queryset": lambda user: type(user).objects.filter(pk=user.pk).delete(),
}
