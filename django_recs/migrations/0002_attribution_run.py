from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("django_recs", "0001_initial")]

    operations = [migrations.RenameModel("Reckoning", "AttributionRun")]
