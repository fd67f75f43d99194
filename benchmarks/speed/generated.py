"""A large shop from a seed: long-tailed customers and products, tastes, and best sellers."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model

from demo_shop.models import Category, Order, OrderLine, Product
from django_recs.db import bulk_insert

PRODUCTS = 100_000
CATEGORIES = 500
LINES_PER_CUSTOMER = 10
LINES_PER_ORDER = 4
YEAR = 365 * 86_400
START = datetime(2025, 1, 1, tzinfo=UTC)


def fill(lines: int) -> None:
    random = np.random.default_rng(0)
    customers, orders = lines // LINES_PER_CUSTOMER, lines // LINES_PER_ORDER
    # Everyone orders once; the other orders go to a long tail of regulars.
    regulars = _long_tailed(random, customers, orders - customers, offset=customers / 200)
    buyer = random.permutation(np.concatenate([np.arange(customers), regulars]))
    order = np.sort(np.concatenate([np.arange(orders), random.integers(0, orders, lines - orders)]))
    # Product n is in category n % CATEGORIES. Half of the lines follow the buyer's taste.
    product = _long_tailed(random, PRODUCTS, lines, offset=5)
    taste = random.integers(0, CATEGORIES, customers)[buyer[order]]
    to_taste = _long_tailed(random, PRODUCTS // CATEGORIES, lines, offset=2) * CATEGORIES + taste
    product = np.where(random.random(lines) < 0.5, to_taste, product)
    words = _long_tailed(random, 5000, PRODUCTS * 4, offset=10).reshape(-1, 4).tolist()
    moments = np.sort(random.integers(0, YEAR, orders)).tolist()

    keys = np.arange(PRODUCTS)
    with transaction.atomic():
        _insert(Category, CATEGORIES, name=[f"Category {n}" for n in range(CATEGORIES)], drawing="")
        _insert(
            Product,
            PRODUCTS,
            sku=keys.astype(str),
            title=[" ".join(f"word{word}" for word in title) for title in words],
            category_id=keys % CATEGORIES + 1,
            price=1,
            is_active=True,
            **dict.fromkeys(("description", "drawing", "colour"), ""),
        )
        _insert(
            User,
            customers,
            username=[f"customer-{n}" for n in range(customers)],
            date_joined=f"{START:%F %T}",
            is_active=True,
            **dict.fromkeys(("is_staff", "is_superuser"), False),
            **dict.fromkeys(("password", "first_name", "last_name", "email"), ""),
        )
        dates = [f"{START + timedelta(seconds=moment):%F %T}" for moment in moments]
        _insert(Order, orders, user_id=buyer + 1, placed_at=dates, status="placed")
        quantity = random.geometric(0.7, lines)
        _insert(
            OrderLine,
            lines,
            order_id=order + 1,
            product_id=product + 1,
            quantity=quantity,
            amount=1,
        )


def _long_tailed(random: np.random.Generator, size: int, count: int, offset: float) -> Any:
    """Zipf's law: the chance of rank n falls as 1 / (n + offset)."""
    weights = 1 / (np.arange(size) + offset)
    return random.choice(size, count, p=weights / weights.sum())


def _insert(model: type[Model], count: int, **columns: Any) -> None:
    """Each column is a sequence, or one value for all rows. Keys count up from one."""
    for start in range(0, count, 100_000):
        size = min(100_000, count - start)
        values = [
            np.asarray(column[start : start + size]).tolist()
            if isinstance(column, list | np.ndarray)
            else [column] * size
            for column in columns.values()
        ]
        bulk_insert(model, list(columns), list(zip(*values, strict=True)))
