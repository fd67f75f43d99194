from django.db import migrations, models

import django_recs.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0005_erasures"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="interest",
            name="recs_interest",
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
