from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0008_whole_removals"),
    ]

    # The column stays, as the last release still writes it while this one is deployed.
    operations = [
        migrations.AlterField(
            model_name="state",
            name="built",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RemoveField(model_name="state", name="built")]
        ),
    ]
