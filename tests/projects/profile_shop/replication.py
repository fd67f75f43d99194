from django.apps import apps
from django.db import connections


class ReplicaRouter:
    def db_for_read(self, model, **hints):
        # Signing in must not wait for the replica.
        return "default" if model._meta.app_label in ("auth", "sessions") else "replica"

    def db_for_write(self, model, **hints):
        return "default"

    def allow_relation(self, first, second, **hints):
        return True


def catch_up():
    """Until this is called, the replica sees nothing that was written."""
    tables = [apps.get_model("auth.User")]
    for label in ("profile_shop", "django_recs"):
        tables += apps.get_app_config(label).get_models(include_auto_created=True)
    replica = connections["replica"]
    guards, replica.execute_wrappers = replica.execute_wrappers, []
    with replica.constraint_checks_disabled():
        for model in tables:
            model._base_manager.all()._raw_delete("replica")
            model._base_manager.using("replica").bulk_create(model._base_manager.using("default"))
    replica.execute_wrappers = guards


def refuse_writes(execute, sql, params, many, context):
    is_write = {"INSERT", "UPDATE", "DELETE", "COPY"} & set(sql.split())
    assert not is_write, f"A write reached the replica: {sql}"
    return execute(sql, params, many, context)
