"""Who is one person, for builds, export and erasure alike.

A person is a customer's key, and the guests' rows that stand under their address or user name,
hashed with the present ``SECRET_KEY`` or an earlier one.
"""

import re
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db.models import EmailField, F, QuerySet
from django.db.models.functions import Lower, Trim

from django_recs.db.bulk import filter_in, primary, rows_in
from django_recs.models import Click, Import, Interest, Participant, Purchase
from django_recs.shop import keys
from django_recs.shop.arguments import BadArgument, customer_key
from django_recs.shop.line_paths import HASHED, is_address
from django_recs.shop.paths import ModelClass
from django_recs.shop.schema import Schema

# Names that say that an account is no person's. Only the first kind may begin an address, since
# "pos@" or "guest@" may be that of a firm that buys from the shop.
PLACEHOLDER = re.compile(
    r"[_\[]*(deleted|removed|anonymi[sz]ed|walk.?in)(.?(user|customer|account)s?)?[_\]]*(@.*)?"
    r"|(anonymous|guest|pos|till|kiosk|cash.?sales?)([ ._-]?(user|customer|account)s?)?"
)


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


def identify(schema: Schema, given: Any) -> Person:
    """The person whom a caller means by a customer, or by a guest's address."""
    path = schema.customer
    names = {given.strip().lower()} if is_address(given) else set()
    if names and not path.holds_addresses:
        return Person(names=names)
    if (key := customer_key(schema, given)) is None:
        raise BadArgument("Nothing is held of a visitor; pass a saved customer or an address.")
    if path.model:
        return describe(schema, [key], None)[key]
    adopt_earlier_keys(schema, names)
    candidates = _orders(schema, F(path.lookup), None)
    if path.holds_addresses:
        # Databases disagree on the case of other letters, so they only narrow the search.
        ascii_part = max(re.split(r"[^!-~]+", str(given)), key=len)
        candidates = candidates.filter(recs_owner__icontains=ascii_part)
    else:
        candidates = candidates.filter(recs_owner=key)
    orders = {str(order) for owner, order in candidates if path.key_of(owner) == key}
    return Person(customer=key, names=names, orders=orders)


def describe(schema: Schema, customers: Collection[str], alias: str | None) -> dict[str, Person]:
    """Asks the shop's model of customers for their names, and its lines for their orders."""
    people = {key: Person(customer=key) for key in customers}
    people |= {person.customer: person for person in _accounts(schema, customers, alias)}
    owner = schema.customer.key_lookup
    for key, order in rows_in(_orders(schema, F(owner), alias), owner, customers):
        if str(key) in people:  # A many-to-many relation may lead a line to a second order.
            people[str(key)].orders.add(str(order))
    return people


def earlier_names(schema: Schema, guests: Collection[str]) -> dict[str, str]:
    """Maps the hashes that these guests of the shop's had under earlier keys to their present ones.

    Only imports keep such hashes.
    """
    of_earlier_keys = primary(Import).exclude(key_mark=keys.key_mark())
    if not (schema.guest and keys.secrets()[1:] and of_earlier_keys.exists()):
        return {}
    own = Purchase.from_shop().filter(customer="")
    addresses = primary(schema.line_model).values_list(schema.guest.lookup, flat=True)
    found = set(
        rows_in(addresses, "pk", rows_in(own.values_list("line", flat=True), "guest", guests))
    ) - {None}
    return {old: keys.guest_key(one) for one in found for old in Person(names={one}).guests}


def other_names(schema: Schema, customers: Collection[str]) -> dict[str, str]:
    """Maps each hash under which one of these customers may be a guest to their key."""
    if schema.customer_model is None:
        return {key.removeprefix(HASHED): key for key in customers if is_address(key)}
    accounts = _accounts(schema, customers, None)
    return {guest: person.customer for person in accounts for guest in person.guests}


def placeholder_accounts(schema: Schema, customers: Collection[str]) -> list[str]:
    """Those of the customers whose names say that they stand for many people."""
    return [
        person.customer
        for person in (_accounts(schema, customers, None) if schema.customer_model else ())
        if any(map(PLACEHOLDER.fullmatch, person.names))
    ]


def add_guest_orders(schema: Schema, people: Collection[Person]) -> None:
    """Adds the orders that they placed under their address without signing in."""
    by_address = {name: person for person in people for name in person.names if "@" in name}
    if schema.guest:
        addresses = Lower(Trim(schema.guest.lookup))
        orders = _orders(schema, addresses, None).filter(schema.customer.of_guests())
        for address, order in rows_in(orders, "recs_owner", by_address):
            # MariaDB also matches an address that differs in its accents.
            if address in by_address:
                by_address[address].orders.add(str(order))


def spare_shared_addresses(schema: Schema, people: Collection[Person]) -> None:
    """An address that another account has too is that account's now, as after a merge."""
    leaving = {person.customer for person in people}
    addresses = {name for person in people for name in person.names if "@" in name}
    for lookup, model_field in _naming_fields(schema.customer.model):
        if isinstance(model_field, EmailField):
            accounts = primary(schema.customer.model).annotate(recs_address=Lower(lookup))
            found = rows_in(accounts.values_list("pk", "recs_address"), "recs_address", addresses)
            shared = {address for key, address in found if str(key) not in leaving}
            for person in people:
                person.names -= shared


def adopt_earlier_keys(
    schema: Schema, addresses: Iterable[str], among: Container[str] | None = None
) -> None:
    """Where addresses are the customers, moves what is held under an earlier ``SECRET_KEY``.

    ``among`` holds the only earlier keys that need it.
    """
    for address in addresses:
        for secret in keys.secrets()[1:]:
            earlier = schema.customer.key_of(address, secret)
            if among is not None and earlier not in among:
                continue
            if earlier != (key := schema.customer.key_of(address)):
                for model in (Purchase, Interest, Click):
                    primary(model).filter(customer=earlier).update(customer=key)
                # The new key has drawn a new lot for the hold-out.
                primary(Participant).filter(customer=earlier).delete()


def adopt_all_earlier_keys(schema: Schema) -> None:
    """For the addresses on the shop's orders. Reconciling sees to the orders themselves."""
    if not (schema.customer.holds_addresses and keys.secrets()[1:]):
        return
    held: set[str] = set()
    for rows in (primary(Purchase).exclude(source=Purchase.SHOP), *map(primary, (Interest, Click))):
        held.update(rows.order_by().values_list("customer", flat=True).distinct())
    addresses = primary(schema.line_model).order_by().values_list(schema.customer.lookup, flat=True)
    if held:
        # Not DISTINCT, for which MariaDB takes two addresses that differ in accents for one.
        adopt_earlier_keys(schema, set(addresses.iterator()), among=held)


def rows_of(model: type[Any], people: Collection[Person]) -> Iterator[QuerySet[Any]]:
    """Their purchases or their interests, as customers and as guests, in batches."""
    yield from filter_in(primary(model), "customer", {p.customer for p in people} - {""})
    guests = {guest for person in people for guest in person.guests}
    yield from filter_in(primary(model).filter(customer=""), "guest", guests)


def _accounts(schema: Schema, customers: Collection[str], alias: str | None) -> Iterator[Person]:
    """Those of the customers whom the shop has, with their names."""
    fields = dict(_naming_fields(schema.customer.model))
    accounts = _table(schema.customer.model, alias).values_list("pk", *fields)
    for key, *values in rows_in(accounts, "pk", customers):
        yield Person(customer=str(key), names=_names(zip(fields.values(), values, strict=True)))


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
