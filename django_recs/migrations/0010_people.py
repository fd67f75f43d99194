from typing import Any

from django.db import migrations, models
from django.db.models import Min

from django_recs.db.bulk import filter_in, primary, rows_in
from django_recs.shop import get_shop, keys


def mark_imports(apps: Any, schema_editor: Any) -> None:
    """Earlier imports are taken to have been made with the present ``SECRET_KEY``."""
    imports = apps.get_model("django_recs", "Import").objects.using(schema_editor.connection.alias)
    imports.update(key_mark=keys.key_mark())


def relink_merged_orders(apps: Any, schema_editor: Any) -> None:
    """Gives back the orders that the first release unlinked when it took a merge for an erasure.

    Erasing an account unlinks all of its orders. So where an older order has stayed linked, a
    newer one was not unlinked by that account's erasure. Any other order stays forgotten.
    """
    alias = schema_editor.connection.alias
    forgotten = apps.get_model("django_recs", "ForgottenOrder").objects.using(alias)
    markers = forgotten.filter(source="", guest="forgotten")
    if not markers.exists():
        return
    schema = get_shop().schema
    order, customer = schema.order.key_lookup, schema.customer.key_lookup
    lines = primary(schema.line_model).filter(**{f"{schema.date.lookup}__isnull": False})
    orders = lines.order_by().values_list(order, customer, schema.date.lookup).distinct()
    unlinked = rows_in(orders, order, markers.values_list("order", flat=True))
    owned = [(str(key), str(owner), date) for key, owner, date in unlinked if owner]
    purchases = apps.get_model("django_recs", "Purchase").objects.using(alias)
    first_ids = purchases.filter(source="").values_list("order").order_by().annotate(Min("pk"))
    unlinked_at = dict(rows_in(first_ids, "order", {key for key, _, _ in owned}))
    linked_at = dict(rows_in(first_ids, "customer", {owner for _, owner, _ in owned}))
    linked: dict[str, list[tuple[Any, int]]] = {}
    for key, owner, date in rows_in(orders, order, linked_at):
        linked.setdefault(str(owner), []).append((date, linked_at[str(key)]))
    # The ids tell that the older order was linked first, and was not claimed after an erasure.
    merged = [
        key
        for key, owner, date in owned
        if any(
            older < date and row < unlinked_at.get(key, row + 1)
            for older, row in linked.get(owner, ())
        )
    ]
    for mistaken in filter_in(markers, "order", merged):
        mistaken.delete()


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0009_unread_counter"),
    ]

    operations = [
        migrations.AddField(
            model_name="import",
            name="key_mark",
            field=models.CharField(db_default="", default=keys.key_mark, max_length=32),
        ),
        migrations.RunPython(mark_imports, migrations.RunPython.noop),
        migrations.RunPython(relink_merged_orders, migrations.RunPython.noop),
    ]
