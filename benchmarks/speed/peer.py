"""What a good engineer would build in an afternoon from ``implicit`` and the ORM."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.speed.models import StoredList
from demo_shop.models import Order, OrderLine, Product

LENGTH = 50


def rebuild() -> None:
    lines = OrderLine.objects.exclude(order__status=Order.Status.CANCELLED)
    pairs = np.array(lines.filter(order__user__isnull=False).values_list("order__user", "product"))
    customers, rows = np.unique(pairs[:, 0], return_inverse=True)
    products, columns = np.unique(pairs[:, 1], return_inverse=True)
    user_items: Any = sparse.csr_matrix((np.ones(len(pairs), np.float32), (rows, columns)))
    user_items.data[:] = 1
    # implicit asks for single-threaded BLAS, as it runs its own threads.
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        als = AlternatingLeastSquares(factors=64, iterations=15, random_state=0)
        als.fit(user_items, show_progress=False)
        best, _ = als.recommend(np.arange(len(customers)), user_items, N=LENGTH)
        lists = [
            StoredList(kind="personal", subject=customer, items=items)
            for customer, items in zip(customers.tolist(), products[best].tolist(), strict=True)
        ]
        lists += _nearest("product", user_items, products)
        lists += _nearest("customer", user_items.T.tocsr(), customers)
    with transaction.atomic():
        StoredList.objects.all().delete()
        StoredList.objects.bulk_create(lists, batch_size=2000)


def customers_like_you(customer: User, limit: int = 10) -> list[Product]:
    stored = StoredList.objects.filter(kind="personal", subject=customer.pk)
    ranked: list[int] = next(iter(stored.values_list("items", flat=True)), [])
    bought = set(OrderLine.objects.filter(order__user=customer).values_list("product", flat=True))
    wanted = [key for key in ranked if key not in bought][: 2 * limit]
    visible = Product.objects.filter(is_active=True).order_by().in_bulk(wanted)
    return [visible[key] for key in wanted if key in visible][:limit]


def _nearest(kind: str, matrix: Any, keys: Any) -> Iterator[StoredList]:
    model = CosineRecommender(K=LENGTH)
    model.fit(matrix.astype(np.float64), show_progress=False)
    similarity = model.similarity
    rows = np.repeat(np.arange(len(keys)), np.diff(similarity.indptr))
    nearest = keys[similarity.indices[np.lexsort((-similarity.data, rows))]].tolist()
    for key, (start, end) in zip(keys.tolist(), pairwise(similarity.indptr.tolist()), strict=True):
        yield StoredList(kind=kind, subject=key, items=nearest[start:end])
