"""The one way in which people are erased, whoever asks for it.

Their rows are deleted. Their orders in the shop's own tables go on counting under a random
pseudonym, and an ``Erasure`` keeps anything older from being stored for them again.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection
from functools import partial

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
        deleted = _remove_purchases(people) + sum(rows.delete()[0] for rows in held)
        _record(people)
        if deleted or any(person.orders for person in people):
            # Lists withhold these keys, until a build has taken them out of others' rows.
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
    owners = primary(schema.line_model).values_list(
        schema.order.key_lookup, schema.customer.key_lookup
    )
    moved = {
        str(order)
        for order, owner in rows_in(owners.order_by().distinct(), schema.order.key_lookup, mirrored)
        if str(order) in mirrored
        and schema.customer.key_of(owner) not in ("", mirrored[str(order)].customer)
    }
    theirs = {order: person for person in people for order in person.orders}
    theirs |= {order: person for order, person in mirrored.items() if order not in moved}
    # Orders of an earlier erasure join the new pseudonym, so that one person stays one buyer.
    for earlier in filter_in(primary(ForgottenOrder).filter(source=Purchase.SHOP), "order", theirs):
        earlier.delete()
    pseudonyms = {person: _new_pseudonym() for person in people}
    storable = (order for order in theirs if len(order) <= keys.MAX_LENGTH)
    _mark([(Purchase.SHOP, order, pseudonyms[theirs[order]]) for order in storable])
    return moved


def _remove_purchases(people: Collection[Person]) -> int:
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
    count = len(removed_earlier)
    for purchases in rows_of(Purchase, people):
        count += remove(purchases, lambda row: by_buyer[row.customer or row.guest])
    # What is left of their orders stands under another name, as after an earlier erasure.
    for purchases in filter_in(primary(Purchase).filter(source=Purchase.SHOP), "order", by_order):
        count += remove(purchases, lambda row: by_order[row.order])
    return count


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
