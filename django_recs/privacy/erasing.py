"""The one way in which people are erased, whoever asks for it.

Their rows are deleted. Their orders in the shop's own tables go on counting under a random
pseudonym, and an ``Erasure`` keeps anything older from being stored for them again.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from math import inf

from django.db import router, transaction

from django_recs.db import tenants
from django_recs.db.bulk import bulk_insert, filter_in, primary, rows_in
from django_recs.http.memory import invalidate_cached_state
from django_recs.mirror.receivers import Change, sync_changes
from django_recs.mirror.retrying import done_promptly, retry_later
from django_recs.mirror.sync import remove
from django_recs.models import (
    Click,
    Erasure,
    ForgottenOrder,
    Import,
    Interest,
    Participant,
    Purchase,
    Removal,
    Similarity,
    State,
)
from django_recs.privacy.people import Person, mark_of, rows_of
from django_recs.shop import clock, keys
from django_recs.shop.schema import Schema


def erase(schema: Schema, people: Collection[Person]) -> None:
    """Takes a few queries for every 500 people, and is undone if the caller's transaction is."""
    alias = router.db_for_write(Purchase)
    customers = {person.customer for person in people} - {""}
    with transaction.atomic(using=alias):
        moved = _forget_orders(schema, people)
        own_rows = primary(Similarity).filter(kind=Similarity.Kind.CUSTOMER)
        held = [*rows_of(Interest, people), *filter_in(own_rows, "key", customers)]
        for model in (Click, Participant):
            held += filter_in(primary(model), "customer", customers)
        for rows in held:
            rows.delete()
        _remove_purchases(people)
        _record(people)
        # Lists withhold these keys, until a build has taken them out of others' rows. Those may
        # name someone of whom nothing else is left.
        erased = [("", "", key, "") for key in {person.customer for person in people}]
        bulk_insert(Removal, ("source", "order", "customer", "product"), erased)
        # After the commit: State's row must not stay locked for the shop's transaction.
        tenants.on_commit(partial(_announce, schema, moved), using=alias)
    invalidate_cached_state()


def was_erased_since(customer: str, timestamp: int) -> bool:
    digests = keys.forgotten_keys(customer)
    return primary(Erasure).filter(digest__in=digests, timestamp__gte=timestamp).exists()


def _forget_orders(schema: Schema, people: Collection[Person]) -> set[str]:
    """Marks their orders. Returns the keys of those that have been moved to another account."""
    by_buyer = {buyer: person for person in people for buyer in (person.customer, *person.guests)}
    mirrored: dict[str, Person] = {}
    for rows in rows_of(Purchase, people):
        found = set(rows.values_list("source", "order", "customer", "guest"))
        mirrored |= {o: by_buyer[c or g] for source, o, c, g in found if source == Purchase.SHOP}
        imported = [row[:2] for row in found if row[0] not in (Purchase.SHOP, Purchase.RECORDED)]
        _mark([(source, order, ForgottenOrder.UNKNOWN) for source, order in imported])
    # Our copy may be behind: an order that the shop has moved to another account is not theirs.
    owners = _owners(schema, mirrored)
    moved = {order for order, owner in owners if owner not in ("", mirrored[order].customer)}
    # Or ahead: a shop may take the name off each order before it deletes the account.
    for rows in rows_of(Removal, people):
        left = {
            row.order: by_buyer[row.customer or row.guest]
            for row in rows.filter(source="")
            if row.order
        }
        for order, owner in _owners(schema, left):
            left[order].orders.update([] if owner else [order])
    theirs = {order: person for person in people for order in person.orders}
    theirs |= {order: person for order, person in mirrored.items() if order not in moved}
    # Orders of an earlier erasure join the new pseudonym, so that one person stays one buyer.
    for earlier in filter_in(primary(ForgottenOrder).filter(source=Purchase.SHOP), "order", theirs):
        earlier.delete()
    pseudonyms = {person: _new_pseudonym() for person in people}
    storable = (order for order in theirs if len(order) <= keys.MAX_LENGTH)
    _mark([(Purchase.SHOP, order, pseudonyms[theirs[order]]) for order in storable])
    return moved


def _owners(schema: Schema, orders: Collection[str]) -> list[tuple[str, str]]:
    """Those of the orders that the shop still has, each with its customer's key, if any."""
    order, customer = schema.order.key_lookup, schema.customer.key_lookup
    lines = primary(schema.line_model).order_by().values_list(order, customer).distinct()
    found = ((str(key), owner) for key, owner in rows_in(lines, order, orders))
    return [(key, schema.customer.key_of(owner)) for key, owner in found if key in orders]


def _remove_purchases(people: Collection[Person]) -> None:
    """The next build needs to know what one buyer had bought, but not who that was."""
    by_buyer: dict[str, str] = {}
    by_order: dict[str, str] = {}
    for person in people:
        pseudonym = _new_pseudonym()
        by_buyer |= dict.fromkeys({person.customer, *person.guests} - {""}, pseudonym)
        by_order |= dict.fromkeys(person.orders, pseudonym)
    removed_earlier = defaultdict(list)
    for removals in rows_of(Removal, people):
        for removal in removals.exclude(product=""):
            removed_earlier[by_buyer[removal.customer or removal.guest]].append(removal.pk)
    for pseudonym, ids in removed_earlier.items():
        for removals in filter_in(primary(Removal), "pk", ids):
            removals.update(customer="", guest=pseudonym)
    for purchases in rows_of(Purchase, people):
        remove(purchases, lambda row: by_buyer[row.customer or row.guest])
    # What is left of their orders stands under another name, as after an earlier erasure.
    for purchases in filter_in(primary(Purchase).filter(source=Purchase.SHOP), "order", by_order):
        remove(purchases, lambda row: by_order[row.order])


def _new_pseudonym() -> str:
    return f"{ForgottenOrder.UNKNOWN}:{secrets.token_hex(10)}"


def _mark(orders: list[tuple[str, str, str]]) -> None:
    bulk_insert(ForgottenOrder, ("source", "order", "guest"), orders, ignore_conflicts=True)


def _record(people: Collection[Person]) -> None:
    now = clock.now()
    buyers = {person.customer for person in people} - {""}
    buyers |= {mark_of(name) for person in people for name in person.names}
    rows = [(keys.forgotten_key(buyer), now) for buyer in buyers]
    bulk_insert(Erasure, ("digest", "timestamp"), sorted(rows))


def _announce(schema: Schema, moved: set[str]) -> None:
    """Tells every process to stop serving the erased, and asks for a build without them."""
    alias = router.db_for_write(schema.line_model)
    if not done_promptly(State.revise, alias, "An erasure could not be announced yet."):
        retry_later(State.revise)
    sync_changes(alias, [Change(order) for order in moved])


class ErasedHistory:
    """Who had been erased when this was made, and which imported orders were theirs."""

    def __init__(self) -> None:
        self._times = dict(
            primary(Erasure).order_by("timestamp").values_list("digest", "timestamp")
        )
        markers = primary(ForgottenOrder).filter(source__startswith=Import.SOURCE_PREFIX)
        self.orders = set(markers.values_list("order", flat=True))

    def erased_at(self, customer: str, name: str) -> float:
        """When the buyer was last erased, whom a file calls ``name``. Nothing older is taken."""
        if not self._times:
            return -inf
        # A number that matched a customer is theirs, whoever had it before.
        by_name = () if customer and name.isdigit() else keys.secrets()
        times = [self._time_of(customer, secret) for secret in keys.secrets()]
        return max(times + [self._time_of(mark_of(name, secret), secret) for secret in by_name])

    def delete_imported(self) -> None:
        """Finds the rows of those who were erased while an import was writing them."""
        if not (self._times and primary(Import).exists()):
            return
        for model in (Purchase, Interest):
            imported = primary(model).filter(source__startswith=Import.SOURCE_PREFIX).order_by()
            for customer, guest in imported.values_list("customer", "guest").distinct():
                if (until := self._time_of(customer or guest)) > -inf:
                    imported.filter(customer=customer, guest=guest, timestamp__lte=until).delete()

    def _time_of(self, buyer: str, secret: str | None = None) -> float:
        return self._times.get(keys.forgotten_key(buyer, secret), -inf) if buyer else -inf
