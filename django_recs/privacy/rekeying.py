"""An address's key changes with ``SECRET_KEY``. What is held under an earlier one follows it."""

from collections.abc import Container, Iterable

from django_recs.db.bulk import primary
from django_recs.models import Click, Interest, Participant, Purchase
from django_recs.shop import keys
from django_recs.shop.schema import Schema


def adopt_earlier_keys(
    schema: Schema, addresses: Iterable[str], among: Container[str] | None = None
) -> None:
    """``among`` holds the only earlier keys that need it."""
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
