"""The same list for many customers, in flat memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from django.db.models import Manager, QuerySet

from django_recs.serving.filling import ServedList
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.request import ListRequest
from django_recs.serving.visibility import KeptItems
from django_recs.shop.arguments import as_list

# This many customers' lists share their queries, and are in memory at once.
BATCH = 200


def in_batches(
    asked: ListRequest, customers: Iterable[Any], serve_many: Callable[..., list[ServedList]]
) -> Iterator[list[tuple[Any, list[Recommendation]]]]:
    """``asked.exclude`` may be a function of the customer."""
    if isinstance(customers, QuerySet | Manager):
        customers = customers.iterator(chunk_size=BATCH)
    # An argument that can be read only once must last for all the customers.
    within = list(asked.within) if isinstance(asked.within, Iterator) else asked.within
    exclude = asked.exclude if callable(asked.exclude) else as_list(asked.exclude)
    asked = replace(asked, product=as_list(asked.product), within=within)
    customers, kept = iter(customers), KeptItems()
    while batch := list(islice(customers, BATCH)):
        requests = [
            replace(asked, customer=one, exclude=exclude(one) if callable(exclude) else exclude)
            for one in batch
        ]
        lists = [served.recommendations for served in serve_many(requests, kept)]
        yield list(zip(batch, lists, strict=True))
