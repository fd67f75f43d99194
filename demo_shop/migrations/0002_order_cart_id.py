from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("demo_shop", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="order",
            name="cart_id",
            field=models.UUIDField(editable=False, null=True, unique=True),
        ),
    ]
