from django.db import migrations, models

import django_recs.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0006_interest_events"),
    ]

    operations = [
        migrations.CreateModel(
            name="Removal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(blank=True, max_length=64)),
                ("order", django_recs.models.fields.KeyField(max_length=255)),
                ("customer", django_recs.models.fields.KeyField(blank=True, max_length=255)),
                ("product", django_recs.models.fields.KeyField(max_length=255)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RemoveIndex(
            model_name="similarity",
            name="recs_similarity_build",
        ),
        # The default lets the column come back when the app is migrated to zero.
        migrations.AlterField(
            model_name="similarity",
            name="fingerprint",
            field=models.BigIntegerField(default=0),
        ),
        migrations.RemoveField(
            model_name="similarity",
            name="fingerprint",
        ),
        migrations.AddIndex(
            model_name="purchase",
            index=models.Index(fields=["timestamp"], name="recs_purchase_time"),
        ),
        migrations.AddIndex(
            model_name="purchase",
            index=models.Index(fields=["product"], name="recs_purchase_product"),
        ),
        migrations.AddIndex(
            model_name="similarity",
            index=models.Index(fields=["build"], name="recs_similarity_of_build"),
        ),
    ]
