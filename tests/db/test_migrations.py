"""A new migration neither breaks the release that still runs, nor holds up its queries."""

import re

import pytest
from django.db import connection, migrations, models
from django.db.migrations.loader import MigrationLoader

pytestmark = [
    pytest.mark.vendor,
    pytest.mark.skipif(connection.vendor != "postgresql", reason="It reads PostgreSQL's SQL."),
]

# Those up to here were released before the rule was made.
EXEMPT = ("django_recs", "0007_routine_builds")
HARMFUL = [
    r"DROP (TABLE|COLUMN|CONSTRAINT)|RENAME",
    r"(CREATE|DROP)( UNIQUE)? INDEX (?!CONCURRENTLY)",
    # Each of these reads or rewrites the whole table under a lock.
    r"ADD CONSTRAINT|SET NOT NULL|ALTER COLUMN \S+ TYPE|ADD COLUMN .*(UNIQUE|CHECK|REFERENCES)",
    # The release inserts rows without the column.
    r"DROP DEFAULT|ADD COLUMN (?!.*DEFAULT).*NOT NULL",
]


def harmful_sql(new_migrations):
    """Leaves out what is done to new tables, which no release uses."""
    state = MigrationLoader(connection).project_state(EXEMPT)
    statements = []
    for migration in new_migrations:
        with connection.schema_editor(collect_sql=True, atomic=migration.atomic) as editor:
            state = migration.apply(state, editor, collect_sql=True)
        statements += editor.collected_sql
    new_tables = re.findall(r'CREATE TABLE ("\w+")', "\n".join(statements))
    return [
        sql
        for sql in statements
        if re.search("|".join(HARMFUL), sql) and not any(table in sql for table in new_tables)
    ]


@pytest.mark.django_db(transaction=True)
def test_no_new_migration_drops_or_blocks():
    graph = MigrationLoader(connection).graph
    plan = graph.forwards_plan(*graph.leaf_nodes("django_recs"))
    new = [graph.nodes[key] for key in plan[plan.index(EXEMPT) + 1 :]]

    assert new
    assert harmful_sql(new) == []


@pytest.mark.django_db
@pytest.mark.parametrize(
    "operation",
    [
        migrations.RemoveField("purchase", "quantity"),
        migrations.RenameField("purchase", "quantity", "amount"),
        migrations.DeleteModel("Removal"),
        migrations.RemoveIndex("purchase", "recs_purchase_time"),
        migrations.AddIndex("purchase", models.Index(fields=["line"], name="by_line")),
        migrations.AddField("purchase", "price", models.IntegerField(default=0)),
        migrations.AddField("purchase", "price", models.IntegerField(null=True, db_index=True)),
        migrations.AlterField("purchase", "quantity", models.IntegerField()),
    ],
    ids=lambda operation: operation.describe(),
)
def test_a_migration_that_drops_or_blocks_is_noticed(operation):
    migration = migrations.Migration("future", "django_recs")
    migration.operations = [operation]

    assert harmful_sql([migration])
