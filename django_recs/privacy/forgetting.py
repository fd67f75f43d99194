"""Takes a customer out of what we hold."""

from collections.abc import Callable, Iterable, Sequence

from django.db import router, transaction

from django_recs import request_memory, scheduling
from django_recs.db.bulk import batched, bulk_insert, primary
from django_recs.models import (
    ForgottenCustomer,
    ForgottenOrder,
    Interest,
    Purchase,
    Similarity,
    State,
)
from django_recs.privacy import results as privacy
from django_recs.shop import Shop, keys


def orders_of(shop: Shop, customer: str, alias: str | None = None) -> set[str]:
    """All of the customer's orders in the shop, also those that do not count yet."""
    schema = shop.schema
    lines = primary(schema.line_model).filter(**{schema.customer.key_lookup: customer})
    orders = (lines.using(alias) if alias else lines).values_list(
        schema.order.key_lookup, flat=True
    )
    return {str(order) for order in orders.order_by().distinct() if order is not None}


def announce() -> None:
    """Tells every process to stop serving the forgotten, and asks for a build without them."""
    State.revise()
    scheduling.request_rebuild()


def forget(
    customer: str, shop_orders: Iterable[str], announce: Callable[[], None] = announce
) -> None:
    alias = router.db_for_write(Purchase)
    with transaction.atomic(using=alias):
        purchases = primary(Purchase).filter(customer=customer)
        orders = {(Purchase.SHOP, order) for order in shop_orders}
        orders.update(purchases.exclude(source=Purchase.RECORDED).values_list("source", "order"))
        for batch in batched(sorted(orders)):
            bulk_insert(ForgottenOrder, ("source", "order"), batch, ignore_conflicts=True)
        own_rows = primary(Similarity).filter(kind=Similarity.Kind.CUSTOMER, key=customer)
        interests = primary(Interest).filter(customer=customer)
        deleted = sum(rows.delete()[0] for rows in (purchases, interests, own_rows))
        privacy.forget(customer)
        if deleted or orders:
            primary(ForgottenCustomer).create(digest=keys.forgotten_key(customer))
            # After the commit: State's row must not stay locked for the shop's transaction.
            transaction.on_commit(announce, using=alias, robust=True)
    request_memory.outdate_readings()


def forget_deleted(shop: Shop, customers: Sequence[str]) -> None:
    """Forgets those whom the shop has deleted unnoticed: by SQL, or while our tables were away."""
    present = primary(shop.schema.customer_model).values_list("pk", flat=True)
    for batch in batched(customers):
        for customer in set(batch).difference(map(str, present.filter(pk__in=batch))):
            forget(customer, ())
