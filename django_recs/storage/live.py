"""A list's two reads of our tables.

They are written in SQL because the ORM takes longer to build them than the database to answer.
On SQLite with half a million lines, the median ``customers_like_you`` took 1.1 ms as they are,
1.7 ms with the first in the ORM, 1.4 ms with the second, and 2.0 ms with both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from django.db import connections
from numpy.typing import NDArray

from django_recs.conf import INTEREST_LIFETIME
from django_recs.db.columns import SEPARATOR, joined_sql
from django_recs.db.expressions import thousandths_sql
from django_recs.db.guard import read_promptly
from django_recs.engine.data import LineKind
from django_recs.engine.data.returns import net_quantities
from django_recs.models import (
    Erasure,
    Import,
    Interest,
    Part,
    Purchase,
    Rule,
    Similarity,
    State,
)
from django_recs.shop import clock
from django_recs.shop.keys import unpack
from django_recs.storage.manifest import Manifest

# A list reads this many of a customer's latest views and carts.
MAX_INTERESTS = 1000


@dataclass(frozen=True, slots=True)
class Activity:
    """A caller's purchases, carts and views."""

    products: list[str] = field(default_factory=list)
    # Shape (3, events): timestamps, quantities in thousandths, and kinds.
    numbers: NDArray[np.int64] = field(default_factory=lambda: np.empty((3, 0), np.int64))

    def with_events(self, events: Sequence[tuple[str, int, int]]) -> "Activity":
        """Adds views or carts, each as a product, a kind and a timestamp."""
        if not events:
            return self
        added = np.array([(timestamp, 1000, kind) for _, kind, timestamp in events], np.int64)
        products = [*self.products, *(product for product, _, _ in events)]
        return Activity(products, np.concatenate([self.numbers, added.T], axis=1))

    def after_returns(self) -> "Activity":
        times, quantities, kinds = self.numbers
        if quantities.min(initial=0) >= 0:
            return self
        left = net_quantities(np.unique(self.products, return_inverse=True)[1], times, quantities)
        numbers = np.array([times, left, kinds])
        return Activity(list(compress(self.products, left)), numbers[:, left > 0])

    def bought(self) -> list[str]:
        return list(compress(self.products, self.numbers[2] == LineKind.PURCHASE))


@dataclass(kw_only=True, slots=True)
class SimilarityRows:
    """What a build stores for some products, and for one customer."""

    products: dict[str, bytes] = field(default_factory=dict)
    customer: bytes | None = None
    # The keys of the customer's nearest customers.
    neighbours: list[str] = field(default_factory=list)


def read_state_row(alias: str, customer: str | None) -> tuple[Sequence[Any], Activity]:
    """One query: ``State``'s manifest, revision, due_at and wake_after, and the activity."""
    params = [] if customer is None else [customer, customer, clock.now() - INTEREST_LIFETIME]
    found = read_promptly(alias, *_state_sql(alias, customer is not None), params)
    row = found[0] if found else ("", "", None, 0)
    return row[:4], _activity(*row[4:]) if row[4:] else Activity()


def read_rows(
    alias: str, manifest: Manifest, products: Sequence[str], customer: str | None
) -> SimilarityRows:
    """One query. Where a routine build has rewritten a row, the newest counts."""
    rows, builds = SimilarityRows(), [manifest.base, manifest.build]
    params = [*builds, *products] if products else []
    params += [*builds, customer] if customer else []
    if params:
        found = read_promptly(alias, *_rows_sql(alias, len(products), bool(customer)), params)
        for _, key, neighbours, data in sorted(found, key=lambda row: row[0]):
            if neighbours is None:
                rows.products[key] = bytes(data)
            else:
                rows.customer, rows.neighbours = bytes(data), unpack(neighbours)
    return rows


def _activity(
    bought: str, dates: str, amounts: str, seen: str, seen_at: str, kinds: str
) -> Activity:
    """From the joined columns of the purchases, and of the views and carts."""
    activity = Activity()
    if bought:
        times = _numbers(dates)
        columns = np.array([times, _numbers(amounts), np.full_like(times, LineKind.PURCHASE)])
        activity = Activity(bought.split(SEPARATOR), columns).after_returns()
    if seen:
        events = zip(seen.split(SEPARATOR), _numbers(kinds), _numbers(seen_at), strict=True)
        activity = activity.with_events(list(events)[::-1])
    return activity


def _numbers(joined: str) -> NDArray[np.int64]:
    return np.fromstring(joined, np.int64, sep=SEPARATOR)


def _joined(vendor: str, *columns: str) -> str:
    joined = (joined_sql(vendor, column, nullable=False) for column in columns)
    return ", ".join(f"{sql} AS c{number}" for number, sql in enumerate(joined))


def _tables(alias: str, *models: Any) -> list[str]:
    return [connections[alias].ops.quote_name(model._meta.db_table) for model in models]


@cache
def _state_sql(alias: str, with_history: bool) -> tuple[str, str]:
    # The last three are read next if they have changed, so a lock on them must stop this query.
    tables = _tables(alias, State, Purchase, Interest, Import, Part, Rule, Erasure)
    state, purchase, interest, imports, *read_next = tables
    vendor = connections[alias].vendor
    columns, history = "s.manifest, s.revision, s.due_at, s.wake_after", ""
    if with_history:
        amount = thousandths_sql(vendor, "p.quantity")
        columns += ", h.*, v.*"
        unfinished = f"SELECT source FROM {imports} WHERE status <> '{Import.Status.FINISHED}'"
        theirs = f"customer = %s AND (source = '' OR source NOT IN ({unfinished}))"
        history = f""", (
            SELECT {_joined(vendor, "p.product", "p.timestamp", amount)}
            FROM {purchase} p WHERE {theirs}
        ) h, (
            SELECT {_joined(vendor, "i.product", "i.timestamp", "i.kind")} FROM (
                SELECT product, timestamp, kind FROM {interest}
                WHERE {theirs} AND timestamp >= %s
                ORDER BY timestamp DESC, id DESC LIMIT {MAX_INTERESTS}
            ) i
        ) v"""
    sql = f"SELECT {columns} FROM {state} s{history} WHERE s.id = {State.PK}"
    if vendor == "mysql":
        sql += f" AND NOT EXISTS (SELECT 1 FROM {', '.join(read_next)} WHERE FALSE)"
    return ", ".join(tables), sql


@cache
def _rows_sql(alias: str, products: int, with_customer: bool) -> tuple[str, str]:
    (table,) = _tables(alias, Similarity)

    def select(kind: str, neighbours: str, keys: int) -> str:
        # With "+ 0" no planner can prefer the index on builds to the one on subjects.
        return (
            f"SELECT r.build, r.key, {neighbours}, r.data FROM {table} r WHERE r.kind = '{kind}'"
            f" AND r.build + 0 BETWEEN %s AND %s AND r.key IN ({', '.join(['%s'] * keys)})"
        )

    selects = [select(Similarity.Kind.PRODUCT, "NULL", products)] if products else []
    selects += [select(Similarity.Kind.CUSTOMER, "r.neighbours", 1)] if with_customer else []
    return table, " UNION ALL ".join(selects)
