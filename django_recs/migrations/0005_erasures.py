from typing import Any

from django.db import migrations, models

from django_recs.shop import clock


def keep_pending_erasures(apps: Any, editor: Any) -> None:
    erasure, forgotten = (
        apps.get_model("django_recs", n) for n in ("Erasure", "ForgottenCustomer")
    )
    alias = editor.connection.alias
    erasure.objects.using(alias).bulk_create(
        erasure(digest=row.digest, timestamp=clock.now(), is_pending=True)
        for row in forgotten.objects.using(alias)
    )


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0004_rule_list_choices"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="purchase",
            name="recs_purchase_customer",
        ),
        migrations.AddField(
            model_name="erasure",
            name="is_pending",
            field=models.BooleanField(db_index=True, default=False),
        ),
        migrations.AddField(
            model_name="forgottenorder",
            name="guest",
            field=models.CharField(default="forgotten", max_length=32),
        ),
        migrations.AlterField(
            model_name="erasure",
            name="digest",
            field=models.CharField(db_index=True, max_length=32),
        ),
        migrations.AddIndex(
            model_name="purchase",
            index=models.Index(fields=["customer", "guest"], name="recs_purchase_buyer"),
        ),
        migrations.RunPython(
            keep_pending_erasures, migrations.RunPython.noop, hints={"model_name": "erasure"}
        ),
        migrations.DeleteModel(name="ForgottenCustomer"),
    ]
