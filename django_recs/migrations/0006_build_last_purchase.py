from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_recs", "0005_erasures"),
    ]

    operations = [
        migrations.AddField(
            model_name="build",
            name="last_purchase",
            field=models.BigIntegerField(default=0, editable=False),
        ),
    ]
