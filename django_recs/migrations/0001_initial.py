import django.core.validators
import django.utils.timezone
from django.db import migrations, models

import django_recs.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Build",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "running"),
                            ("live", "live"),
                            ("replaced", "replaced"),
                            ("failed", "failed"),
                        ],
                        default="running",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("strategy", models.CharField(max_length=20, verbose_name="strategy")),
                ("full", models.BooleanField(default=True, verbose_name="full")),
                ("stage", models.CharField(blank=True, max_length=100, verbose_name="stage")),
                (
                    "started_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="started"),
                ),
                (
                    "finished_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="finished"),
                ),
                ("purchases", models.BigIntegerField(default=0, verbose_name="purchases")),
                ("customers", models.BigIntegerField(default=0, verbose_name="customers")),
                (
                    "repeat_customers",
                    models.BigIntegerField(default=0, verbose_name="repeat customers"),
                ),
                ("products", models.BigIntegerField(default=0, verbose_name="products")),
                ("rows_written", models.BigIntegerField(default=0, verbose_name="rows written")),
                ("bytes_written", models.BigIntegerField(default=0, verbose_name="bytes written")),
                ("error", models.TextField(blank=True, verbose_name="error")),
            ],
            options={
                "verbose_name": "build",
                "verbose_name_plural": "builds",
                "permissions": [("rebuild", "Can start a rebuild")],
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Click",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("customer", django_recs.models.fields.KeyField(db_index=True, max_length=255)),
                ("product", django_recs.models.fields.KeyField(max_length=255)),
                ("list_name", models.CharField(max_length=20)),
                ("timestamp", models.BigIntegerField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Earning",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("list_name", models.CharField(blank=True, max_length=20)),
                ("currency", models.CharField(blank=True, max_length=255)),
                ("orders", models.BigIntegerField()),
                ("revenue", models.DecimalField(decimal_places=4, max_digits=28)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("timestamp", models.BigIntegerField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("stage", models.CharField(blank=True, max_length=100)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("strategy", models.CharField(blank=True, max_length=20)),
                ("purchases", models.BigIntegerField(default=0)),
                ("scores", models.JSONField(default=list)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ForgottenCustomer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(max_length=64, unique=True)),
                ("name", models.CharField(max_length=255)),
                ("digest", models.CharField(max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("discarded", "Discarded"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                ("rows", models.BigIntegerField(default=0)),
                ("started_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.CharField(blank=True, max_length=32)),
                ("expires_at", models.FloatField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Reckoning",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("timestamp", models.BigIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
                ("share", models.IntegerField(default=0)),
                ("measures", models.JSONField(default=list)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("pin", "Pin"),
                            ("block", "Block"),
                            ("boost", "Boost"),
                            ("cap", "Cap"),
                        ],
                        default="pin",
                        max_length=5,
                        verbose_name="action",
                    ),
                ),
                ("product", models.CharField(blank=True, max_length=255, verbose_name="product")),
                ("category", models.CharField(blank=True, max_length=255, verbose_name="category")),
                (
                    "factor",
                    models.FloatField(
                        default=2,
                        help_text="A boost multiplies the score by this. Below 1, it lowers.",
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="factor",
                    ),
                ),
                (
                    "at_most",
                    models.PositiveSmallIntegerField(
                        default=2,
                        help_text="Products allowed from the category, or else from each category.",
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="at most",
                    ),
                ),
                (
                    "list_name",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("customers_like_you", "Customers like you"),
                            ("also_bought", "Bought together"),
                            ("similar_products", "Similar products"),
                            ("buy_again", "Buy again"),
                            ("trending", "Trending"),
                            ("categories", "Categories"),
                        ],
                        max_length=20,
                        verbose_name="list",
                    ),
                ),
                (
                    "page_product",
                    models.CharField(blank=True, max_length=255, verbose_name="on the page of"),
                ),
                ("starts_at", models.DateTimeField(blank=True, null=True, verbose_name="starts")),
                ("ends_at", models.DateTimeField(blank=True, null=True, verbose_name="ends")),
                ("note", models.CharField(blank=True, max_length=200, verbose_name="note")),
            ],
            options={
                "verbose_name": "rule",
                "verbose_name_plural": "rules",
            },
        ),
        migrations.CreateModel(
            name="State",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("manifest", models.TextField(blank=True)),
                ("revision", models.CharField(blank=True, max_length=32)),
                ("requested", models.BigIntegerField(default=0)),
                ("built", models.BigIntegerField(default=0)),
                ("full_requested", models.BooleanField(default=False)),
                ("due_at", models.FloatField(blank=True, null=True)),
                ("delay", models.FloatField(default=10)),
                ("wake_after", models.FloatField(default=0)),
                ("woken_at", models.FloatField(default=0)),
                ("picked_up_at", models.FloatField(default=0)),
                ("runner_error", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("build", models.BigIntegerField()),
                ("number", models.IntegerField()),
                ("worker", models.CharField(blank=True, max_length=100)),
                ("done", models.BooleanField(default=False)),
                ("rows_written", models.BigIntegerField(default=0)),
                ("bytes_written", models.BigIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("build", "number"), name="recs_block")
                ],
            },
        ),
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name": "overview",
                "verbose_name_plural": "overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("django_recs.build",),
        ),
        migrations.CreateModel(
            name="Preview",
            fields=[],
            options={
                "verbose_name": "preview",
                "verbose_name_plural": "preview",
                "proxy": True,
                "default_permissions": ("view",),
                "indexes": [],
                "constraints": [],
            },
            bases=("django_recs.build",),
        ),
        migrations.CreateModel(
            name="ForgottenOrder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(blank=True, max_length=64)),
                ("order", django_recs.models.fields.KeyField(max_length=255)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("source", "order"), name="recs_forgotten")
                ],
            },
        ),
        migrations.CreateModel(
            name="Interest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("customer", django_recs.models.fields.KeyField(max_length=255)),
                ("product", django_recs.models.fields.KeyField(max_length=255)),
                ("kind", models.SmallIntegerField(choices=[(1, "Cart"), (2, "View")])),
                ("timestamp", models.BigIntegerField(db_index=True)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("customer", "product", "kind"), name="recs_interest"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Part",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("build", models.BigIntegerField()),
                ("name", models.CharField(max_length=20)),
                ("piece", models.IntegerField()),
                ("data", models.BinaryField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("build", "name", "piece"), name="recs_part")
                ],
            },
        ),
        migrations.CreateModel(
            name="Participant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("customer", django_recs.models.fields.KeyField(max_length=255)),
                ("share", models.IntegerField()),
                ("timestamp", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("customer", "share"), name="recs_participant")
                ],
            },
        ),
        migrations.CreateModel(
            name="Purchase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(blank=True, max_length=64, verbose_name="source")),
                ("order", django_recs.models.fields.KeyField(max_length=255, verbose_name="order")),
                ("line", django_recs.models.fields.KeyField(max_length=255, verbose_name="line")),
                (
                    "customer",
                    django_recs.models.fields.KeyField(
                        blank=True, max_length=255, verbose_name="customer"
                    ),
                ),
                ("guest", models.CharField(blank=True, max_length=32, verbose_name="guest")),
                (
                    "product",
                    django_recs.models.fields.KeyField(max_length=255, verbose_name="product"),
                ),
                ("timestamp", models.BigIntegerField(verbose_name="timestamp")),
                ("quantity", models.FloatField(default=1, verbose_name="quantity")),
            ],
            options={
                "verbose_name": "purchase",
                "verbose_name_plural": "purchases",
                "default_permissions": ("view",),
                "indexes": [models.Index(fields=["customer"], name="recs_purchase_customer")],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("source", "order", "line"), name="recs_purchase_line"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Similarity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("build", models.BigIntegerField(verbose_name="build")),
                (
                    "kind",
                    models.CharField(
                        choices=[("customer", "customer"), ("product", "product")],
                        max_length=8,
                        verbose_name="kind",
                    ),
                ),
                ("key", django_recs.models.fields.KeyField(max_length=255, verbose_name="key")),
                ("fingerprint", models.BigIntegerField()),
                ("neighbours", models.TextField(blank=True)),
                ("data", models.BinaryField()),
            ],
            options={
                "verbose_name": "similarity",
                "verbose_name_plural": "similarities",
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(
                        fields=["build", "kind", "key", "fingerprint"], name="recs_similarity_build"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("kind", "key", "build"), name="recs_similarity_subject"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("list_name", models.CharField(max_length=20)),
                ("impressions", models.BigIntegerField(default=0)),
                ("clicks", models.BigIntegerField(default=0)),
            ],
            options={
                "verbose_name": "results",
                "verbose_name_plural": "results",
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(fields=("day", "list_name"), name="recs_tally")
                ],
            },
        ),
    ]
