import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.apps import apps as installed_apps
from django.conf import settings
from django.contrib.auth.signals import user_logged_out
from django.core import checks
from django.core.signals import setting_changed
from django.db import router
from django.db.models import Model
from django.db.models.signals import ModelSignal, post_migrate
from django.utils.translation import gettext_lazy as _

from django_recs.db.guard import stop_vacuum_truncating
from django_recs.http import caching
from django_recs.http.memory import end_visit
from django_recs.shop import get_shop
from django_recs.shop.paths import ShopError, is_kind_of
from django_recs.signals import build_finished, exporting, list_served

MIDDLEWARE = "django_recs.http.middleware.request_scope"

_connected: list[tuple[ModelSignal, Callable[..., None], type[Model]]] = []


class RecsConfig(AppConfig):
    """Connects the signals, the checks and the middleware, so that a shop need not."""

    name = "django_recs"
    verbose_name = _("Recommendations")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        # These import models, which Django allows only once all apps are loaded.
        from django_recs.checks import check_setup
        from django_recs.results import attribution, counting
        from django_recs.scheduling import celery_runner

        checks.register(check_setup)
        post_migrate.connect(_prepare_tables, sender=self)
        build_finished.connect(attribution.run_if_due)
        list_served.connect(counting.on_list_served)
        exporting.connect(counting.flush)
        user_logged_out.connect(end_visit)
        listen_to_the_shop()
        setting_changed.connect(listen_to_the_shop)
        caching.install()
        celery_runner.remember_current_app()
        if "celery.app" in sys.modules:
            import_module("django_recs.tasks")  # For workers that do not autodiscover.
        if MIDDLEWARE not in (settings.MIDDLEWARE or ()):
            settings.MIDDLEWARE = [MIDDLEWARE, *(settings.MIDDLEWARE or ())]


def listen_to_the_shop(setting: str = "RECS", **kwargs: Any) -> None:
    """Listens to the shop's models only: a receiver for all would slow every delete."""
    from django_recs.mirror import receivers
    from django_recs.privacy import deletions

    if setting != "RECS":
        return
    while _connected:
        signal, receiver, sender = _connected.pop()
        signal.disconnect(receiver, sender)
    try:
        schema = get_shop().schema
    except (ShopError, AttributeError, TypeError):
        return  # The system checks report it.
    for signal, receiver, watched in [*receivers.wanted(schema), *deletions.wanted(schema)]:
        for model in installed_apps.get_models(include_auto_created=True) if watched else ():
            if is_kind_of(model, watched):
                signal.connect(receiver, model)
                _connected.append((signal, receiver, model))


def _prepare_tables(using: str, apps: Any = None, **kwargs: Any) -> None:
    """Here and not in a migration, so that it covers later tables, and is redone after a flush."""
    stop_vacuum_truncating(using)
    for name in ("State", "Lease"):
        try:
            model = (apps or installed_apps).get_model("django_recs", name)
        except LookupError:  # Migrated back to zero.
            return
        if router.allow_migrate_model(using, model):
            model.objects.using(using).get_or_create(pk=1)
