"""Follows the shop's saves and deletes. No error here may reach the shop's code."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from django.apps import apps
from django.core.signals import setting_changed
from django.db import Error, connections, router, transaction
from django.db.models import Model
from django.db.models.signals import ModelSignal, post_save, pre_delete

from django_recs import request_memory, scheduling
from django_recs.db.guard import LOCK_TIMEOUT_MS, lock_timeout, savepoint
from django_recs.mirror import backlog
from django_recs.mirror.sync import sync_orders
from django_recs.models import Purchase
from django_recs.privacy import forgetting
from django_recs.shop import get_shop
from django_recs.shop.schema import ShopError, same_table

logger = logging.getLogger("django_recs")

# A bulk edit of more orders than this is left to the rebuild, which reconciles.
MAX_ORDERS_INLINE = 200

_connected: list[tuple[ModelSignal, Callable[..., None], type[Model]]] = []


def connect() -> None:
    """Listens to the shop's models only: a receiver for all would slow every delete."""
    setting_changed.connect(_settings_changed)
    while _connected:
        signal, receiver, sender = _connected.pop()
        signal.disconnect(receiver, sender)
    try:
        schema = get_shop().schema
    except (ShopError, AttributeError, TypeError):
        return  # The system checks report it.
    for signal, receiver, watched in (
        (post_save, _line_changed, schema.line_model),
        (pre_delete, _line_changed, schema.line_model),
        (post_save, _order_changed, schema.order.model),
        (pre_delete, _order_changed, schema.order.model),
        (pre_delete, _customer_deleted, schema.customer_model),
    ):
        for model in apps.get_models() if watched else ():
            if issubclass(model, watched) or same_table(model, watched):
                signal.connect(receiver, model)
                _connected.append((signal, receiver, model))


def sync_touched(alias: str, orders: Collection[Any]) -> None:
    """Syncs orders that were just committed, and asks for a rebuild."""
    request_memory.outdate_readings()
    inline = orders if len(orders) <= MAX_ORDERS_INLINE else ()
    message = "An order could not be synced; the next rebuild will take it."

    def sync() -> None:
        try:
            sync_orders(get_shop(), inline, alias)
        except Error:
            raise
        except Exception:  # A fault of the Shop class does not stop the request below.
            logger.exception(message)
        # Even if nothing changed: lines may follow by bulk_create, which sends no signal.
        scheduling.request_rebuild()

    if not _done_promptly(sync, alias, message):
        with _logged(message):
            backlog.add_orders(alias, inline)


def _done_promptly(work: Callable[[], None], alias: str, message: str) -> bool:
    """A caller waits for a lock once, however many orders it saves or customers it deletes."""
    started = time.monotonic()
    try:
        if backlog.tables_are_locked():
            return False
        with ExitStack() as stack:
            for used in {alias, router.db_for_write(Purchase)}:
                stack.enter_context(lock_timeout(used))
            work()
    except Exception:
        if time.monotonic() - started >= LOCK_TIMEOUT_MS / 1000:
            backlog.note_lock()
        logger.exception(message)
        return False
    return True


class _AfterCommit:
    """The orders that one transaction touched. Registered once per save, it runs once."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self.orders: set[Any] = set()

    def sync(self) -> None:
        orders, self.orders = self.orders, set()
        if orders:
            sync_touched(self.alias, orders)


def _touch(alias: str, order: Any) -> None:
    if order is None:
        return
    connection = connections[alias]
    if connection.in_atomic_block:
        # Keys left by a rollback are synced with the next commit, which changes nothing.
        pending = vars(connection).setdefault("_recs_after_commit", _AfterCommit(alias))
        pending.orders.add(order)
        transaction.on_commit(pending.sync, using=alias)
    elif not connection.get_autocommit():
        return  # Manual transactions have no commit hook; reconciling finds the order.
    elif (request := request_memory.current.get()) is not None:
        request.touched_orders.setdefault(alias, set()).add(order)
    else:
        sync_touched(alias, [order])


def _line_changed(instance: Model, using: str, raw: bool = False, **kwargs: Any) -> None:
    if not raw:
        with _logged("An order line could not be followed; the next rebuild will take it."):
            _touch(using, get_shop().schema.order.key_in(instance))


def _order_changed(instance: Model, using: str, raw: bool = False, **kwargs: Any) -> None:
    if not raw:
        with _logged("An order could not be followed; the next rebuild will take it."):
            _touch(using, get_shop().schema.order.key_field.to_python(instance.pk))


def _customer_deleted(instance: Model, using: str, **kwargs: Any) -> None:
    """Before the delete, while their orders still point to them."""
    message = "A deleted customer could not be forgotten yet."
    customer, orders = str(instance.pk), set[str]()
    with _logged(message), savepoint(using):
        orders = forgetting.orders_of(get_shop(), customer, using)

    def forget_later() -> None:
        with _logged(message):
            backlog.add_deleted_customer(customer, orders)

    def announce() -> None:
        if not _done_promptly(forgetting.announce, using, message):
            forget_later()

    def forget() -> None:
        if not _done_promptly(
            partial(forgetting.forget, customer, orders, announce), using, message
        ):
            transaction.on_commit(forget_later, using)

    with _logged(message):
        if using == router.db_for_write(Purchase):
            forget()  # It has its own savepoint, and is undone if the delete is.
        else:
            transaction.on_commit(forget, using)


def _settings_changed(setting: str, **kwargs: Any) -> None:
    if setting == "RECS":
        connect()


@contextmanager
def _logged(message: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception(message)
