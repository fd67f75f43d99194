from typing import Any

from django.db import migrations, models

import django_recs.models.fields


def keep_what_the_constraint_allows(apps: Any, schema_editor: Any) -> None:
    """Backwards, as when uninstalling: one row for each customer, product and kind."""
    events = apps.get_model("django_recs", "Interest").objects.using(schema_editor.connection.alias)
    events.filter(customer="").delete()
    newest = events.values("customer", "product", "kind").annotate(last=models.Max("pk"))
    events.exclude(pk__in=newest.values("last")).delete()


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0005_erasures"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="interest",
            name="recs_interest",
        ),
        migrations.RunPython(
            migrations.RunPython.noop,
            keep_what_the_constraint_allows,
            hints={"model_name": "interest"},
        ),
        migrations.AddField(
            model_name="interest",
            name="guest",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name="interest",
            name="source",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AlterField(
            model_name="interest",
            name="customer",
            field=django_recs.models.fields.KeyField(blank=True, max_length=255),
        ),
        migrations.AddIndex(
            model_name="interest",
            index=models.Index(fields=["customer", "guest"], name="recs_interest_caller"),
        ),
    ]
