"""Erases the customers whom the shop deletes: at once through the ORM, else when it is noticed."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import router
from django.db.models import CASCADE, Model, QuerySet
from django.dispatch import receiver

from django_recs.db import tenants
from django_recs.db.bulk import KEYS_PER_QUERY, primary
from django_recs.db.guard import savepoint
from django_recs.mirror.retrying import done_promptly, retry_later
from django_recs.mirror.sync import orders_orphaned
from django_recs.models import Click, Interest, Participant, Purchase
from django_recs.privacy.erasing import erase
from django_recs.privacy.people import Person, add_guest_orders, describe, spare_shared_addresses
from django_recs.shop import Shop, get_shop, keys
from django_recs.shop.paths import same_table

logger = logging.getLogger("django_recs")

_NOT_ERASED = "A deleted customer could not be forgotten yet."


@dataclass
class _Deletion:
    """One call of ``delete()``. Django announces all of its rows before it deletes the first."""

    described: dict[str, Person] = field(default_factory=dict)
    announced: dict[str, Person] = field(default_factory=dict)


def before_delete(instance: Model, using: str, origin: Any = None, **kwargs: Any) -> None:
    """Notes their names and orders, while the shop still has them."""
    holder = instance if origin is None else origin
    deletion: _Deletion = vars(holder).setdefault("_recs_deletion", _Deletion())
    key = str(instance.pk)
    if key not in deletion.described:
        with _logging_errors(using):
            customers = {key, *map(str, _deleted_by(origin, type(instance), using))}
            deletion.described |= describe(get_shop().schema, customers, using)
    deletion.announced[key] = deletion.described.get(key) or Person(customer=key)


def after_delete(instance: Model, using: str, origin: Any = None, **kwargs: Any) -> None:
    """At the first deleted customer, erases all who were deleted with them."""
    if not (deletion := vars(instance if origin is None else origin).pop("_recs_deletion", None)):
        return
    people = list(deletion.announced.values())
    # Searching a large shop by address takes longer than we wait for our own tables.
    with _logging_errors(using):
        spare_shared_addresses(get_shop().schema, people)
        add_guest_orders(get_shop().schema, people)

    def erase_all() -> None:
        with savepoint(using):
            erase(get_shop().schema, people)

    def attempt() -> None:
        if not done_promptly(erase_all, using, _NOT_ERASED):
            tenants.on_commit(lambda: retry_later(erase_all), using)

    if using == router.db_for_write(Purchase):
        attempt()
    else:
        tenants.on_commit(attempt, using, robust=True)


@receiver(orders_orphaned)
def erase_missing(sender: Shop, customers: Collection[str], **kwargs: Any) -> bool:
    """Erases those of these customers whom the shop no longer has. Returns whether it had to."""
    schema = sender.schema
    if schema.customer_model is None:
        return False  # No table lists customers who are plain values.
    present: Iterable[Any] = (table := primary(schema.customer_model).values_list("pk", flat=True))
    # For many, it is quicker to read every key than to ask for each.
    if len(customers) <= KEYS_PER_QUERY:
        field = schema.customer.key_field
        present = table.filter(pk__in=[key for key in customers if keys.parse(field, key)])
    if missing := set(customers).difference(map(str, present)):
        erase(schema, [Person(customer=key) for key in missing])
    return bool(missing)


def held_customers() -> set[str]:
    """The key of every customer of whom anything is stored."""
    customers: set[str] = set()
    for model in (Purchase, Interest, Click, Participant):
        customers.update(primary(model).order_by().values_list("customer", flat=True).distinct())
    return customers - {""}


@contextmanager
def _logging_errors(alias: str) -> Iterator[None]:
    """No error of ours stops the shop's delete, or spoils its transaction."""
    try:
        with savepoint(alias):
            yield
    except Exception:
        logger.exception(_NOT_ERASED)


def _deleted_by(origin: Any, model: type[Model], alias: str) -> Iterator[Any]:
    """The keys of the customers whom a queryset or an instance is about to take with it."""
    deleted: Any
    if isinstance(origin, QuerySet):
        start, deleted = origin.model, origin.order_by().values("pk")
    elif isinstance(origin, Model):
        start, deleted = type(origin), [origin.pk]
    else:
        return
    customers = model._base_manager.using(alias).values_list("pk", flat=True)
    for lookup in _cascades(start, model):
        yield from customers.filter(**{f"{lookup}__in": deleted})


def _cascades(start: type[Model], model: type[Model], steps: int = 3) -> Iterator[str]:
    """The lookups from ``model`` to the keys of ``start`` along which a delete cascades."""
    if same_table(start, model):
        yield "pk"
    for step in model._meta.concrete_fields if steps else ():
        relation: Any = step.remote_field
        if relation and relation.on_delete is CASCADE:
            yield from (f"{step.name}__{on}" for on in _cascades(start, relation.model, steps - 1))
