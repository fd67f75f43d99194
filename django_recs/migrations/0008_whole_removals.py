from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0007_routine_builds"),
    ]

    operations = [
        migrations.AddField(
            model_name="removal",
            name="guest",
            field=models.CharField(blank=True, db_default="", max_length=32),
        ),
        migrations.AddField(
            model_name="removal",
            name="timestamp",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="removal",
            name="quantity",
            field=models.FloatField(db_default=0),
        ),
        migrations.AddField(
            model_name="removal",
            name="purchase",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AlterField(
            model_name="erasure",
            name="is_pending",
            field=models.BooleanField(db_default=False, db_index=True),
        ),
        # The column stays for the processes that are not upgraded yet.
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RemoveField(model_name="erasure", name="is_pending")]
        ),
    ]
