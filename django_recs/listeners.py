"""Connects the app to the models that the ``Shop`` class names."""

from collections.abc import Callable
from typing import Any

from django.apps import apps
from django.db.models import Model
from django.db.models.signals import ModelSignal, m2m_changed, post_delete, post_save, pre_delete

from django_recs.mirror import receivers
from django_recs.privacy import deletions
from django_recs.shop import get_shop
from django_recs.shop.paths import ShopError, is_kind_of
from django_recs.shop.schema import Schema

_connected: list[tuple[ModelSignal, Callable[..., None], type[Model]]] = []


def connect(setting: str = "RECS", **kwargs: Any) -> None:
    """Listens to the shop's models only: a receiver for all would slow every delete."""
    if setting != "RECS":
        return
    while _connected:
        signal, receiver, sender = _connected.pop()
        signal.disconnect(receiver, sender)
    try:
        schema = get_shop().schema
    except (ShopError, AttributeError, TypeError):
        return  # The system checks report it.
    for signal, receiver, watched in _wanted(schema):
        for model in apps.get_models(include_auto_created=True) if watched else ():
            if is_kind_of(model, watched):
                signal.connect(receiver, model)
                _connected.append((signal, receiver, model))


def _wanted(schema: Schema) -> list[tuple[ModelSignal, Callable[..., None], Any]]:
    """The model is None where a shop has a plain value in its place."""
    wanted: list[tuple[ModelSignal, Callable[..., None], Any]] = [
        (post_save, receivers.line_changed, schema.line_model),
        (pre_delete, receivers.line_changed, schema.line_model),
        (post_save, receivers.order_changed, schema.order.model),
        (pre_delete, receivers.order_changed, schema.order.model),
        (post_save, receivers.product_saved, schema.product_model),
    ]
    for model in deletions.models_to_watch(schema.customer_model):
        wanted.append((pre_delete, deletions.before_delete, model))
        wanted.append((post_delete, deletions.after_delete, model))
    for link in schema.links:
        signals = [m2m_changed]
        if link.through is not schema.line_model:
            signals += [post_save, pre_delete]
        wanted += [(signal, receivers.links_changed, link.through) for signal in signals]
    return wanted
