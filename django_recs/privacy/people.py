"""Who a person is in our tables: a customer's key, and the names that guests' rows stand under."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db.models import EmailField, F, QuerySet
from django.db.models.functions import Lower, Trim

from django_recs.db.bulk import filter_in, primary, rows_in
from django_recs.shop import keys
from django_recs.shop.schema import ModelClass, Schema


@dataclass(kw_only=True, eq=False)
class Person:
    """Someone whose data is to be exported or erased."""

    # Empty for a guest.
    customer: str = ""
    # Addresses, user names and numbers, in lower case: what a file of orders may call them.
    names: set[str] = field(default_factory=set)
    # The keys of their orders in the shop's own tables, whether or not those count.
    orders: set[str] = field(default_factory=set)

    @property
    def guests(self) -> set[str]:
        """The hashes of their purchases as a guest. In a file, a mere number may be anyone's."""
        names = [name for name in self.names if not name.isdigit()]
        return {keys.guest_key(name, secret) for name in names for secret in keys.secrets()}


def mark_of(name: str, secret: str | None = None) -> str:
    """What an erasure remembers of a name. A number is kept apart from the guests' hashes."""
    return f"number {name}" if name.isdigit() else keys.guest_key(name, secret)


def describe(schema: Schema, customers: Collection[str], alias: str | None) -> dict[str, Person]:
    """Asks the shop for these customers' names and orders."""
    people = {key: Person(customer=key) for key in customers}
    fields = dict(_naming_fields(schema.customer_model))
    accounts = _table(schema.customer_model, alias).values_list("pk", *fields)
    for key, *values in rows_in(accounts, "pk", customers):
        people[str(key)].names = _names(zip(fields.values(), values, strict=True))
    owner = schema.customer.key_lookup
    for key, order in rows_in(_orders(schema, F(owner), alias), owner, customers):
        people[str(key)].orders.add(str(order))
    return people


def add_guest_orders(schema: Schema, people: Collection[Person]) -> None:
    """Adds the orders that they placed under their address without signing in."""
    by_address = {name: person for person in people for name in person.names if "@" in name}
    if schema.guest:
        orders = _orders(schema, Lower(Trim(schema.guest.lookup)), None).filter(
            **{f"{schema.customer.lookup}__isnull": True}
        )
        for address, order in rows_in(orders, "recs_owner", by_address):
            # MariaDB also matches an address that differs in its accents.
            if address in by_address:
                by_address[address].orders.add(str(order))


def spare_shared_addresses(schema: Schema, people: Collection[Person]) -> None:
    """An address that another account has too is that account's now, as after a merge."""
    leaving = {person.customer for person in people}
    addresses = {name for person in people for name in person.names if "@" in name}
    for lookup, model_field in _naming_fields(schema.customer_model):
        if isinstance(model_field, EmailField):
            accounts = primary(schema.customer_model).annotate(recs_address=Lower(lookup))
            found = rows_in(accounts.values_list("pk", "recs_address"), "recs_address", addresses)
            shared = {address for key, address in found if str(key) not in leaving}
            for person in people:
                person.names -= shared


def rows_of(model: type[Any], people: Collection[Person]) -> Iterator[QuerySet[Any]]:
    """Their purchases or their interests, as customers and as guests, in batches."""
    yield from filter_in(primary(model), "customer", {p.customer for p in people} - {""})
    guests = {guest for person in people for guest in person.guests}
    yield from filter_in(primary(model).filter(customer=""), "guest", guests)


def _names(values: Iterable[tuple[Any, Any]]) -> set[str]:
    """Anyone may choose a stranger's address as a user name, so an e-mail field overrules that."""
    given = [(found, str(value).strip().lower()) for found, value in values if value]
    addresses = {name for found, name in given if isinstance(found, EmailField)}
    return addresses | {name for _, name in given if not (addresses and "@" in name)}


def _naming_fields(model: ModelClass, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Addresses and unique values: of a customer, and of the user whose profile it is."""
    for found in model._meta.concrete_fields:
        if not found.is_relation:
            if isinstance(found, EmailField) or found.unique:
                yield prefix + found.name, found
        elif found.one_to_one and not prefix:
            related: Any = found.related_model
            if related._meta.label == settings.AUTH_USER_MODEL:
                yield from _naming_fields(related, f"{found.name}__")


def _orders(schema: Schema, owner: Any, alias: str | None) -> QuerySet[Any, Any]:
    """Pairs of an owner and an order's key."""
    lines = _table(schema.line_model, alias).filter(**{f"{schema.order.lookup}__isnull": False})
    owned: QuerySet[Any] = lines.annotate(recs_owner=owner)
    return owned.order_by().values_list("recs_owner", schema.order.key_lookup).distinct()


def _table(model: ModelClass, alias: str | None) -> QuerySet[Any]:
    return model._base_manager.using(alias) if alias else primary(model)
