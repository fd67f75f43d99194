"""A list's two reads of our tables. In SQL: building them in the ORM takes as long as ranking."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from django.db import connections, router

from django_recs import scheduling
from django_recs.conf import INTEREST_LIFETIME
from django_recs.db.columns import SEPARATOR, joined_sql
from django_recs.db.expressions import thousandths_sql
from django_recs.db.guard import read_promptly
from django_recs.engine.data import LineKind
from django_recs.mirror.codes import Codes, numbers
from django_recs.models import (
    ForgottenCustomer,
    Import,
    Interest,
    Part,
    Purchase,
    Rule,
    Similarity,
    State,
)
from django_recs.request_memory import RequestMemory
from django_recs.serving.snapshot import Revision, Snapshot, revision_of, snapshot_of
from django_recs.shop import clock


@dataclass(frozen=True, slots=True)
class Events:
    """A caller's purchases, carts and views."""

    products: list[str] = field(default_factory=list)
    # Shape (3, events): timestamps, quantities in thousandths, and kinds.
    numbers: Codes = field(default_factory=lambda: np.empty((3, 0), np.int64))

    def with_visit(self, visit: Sequence[tuple[str, int, int]]) -> "Events":
        added = np.array([(timestamp, 1000, kind) for _, kind, timestamp in visit], np.int64)
        products = [*self.products, *(product for product, _, _ in visit)]
        return Events(products, np.concatenate([self.numbers, added.T], axis=1))

    def bought(self) -> list[str]:
        is_purchase = self.numbers[2] == LineKind.PURCHASE
        return [product for product, yes in zip(self.products, is_purchase, strict=True) if yes]


@dataclass(frozen=True, kw_only=True, slots=True)
class ServingState:
    alias: str = ""
    snapshot: Snapshot | None = None
    revision: Revision = field(default_factory=Revision)
    events: Events = field(default_factory=Events)


@dataclass(frozen=True, kw_only=True, slots=True)
class Rows:
    products: dict[str, bytes]
    customer: bytes | None = None
    # The customer's neighbours' keys, packed.
    neighbours: str = ""


def choose_alias(memory: RequestMemory | None) -> str:
    """A router may answer differently each time, so a request asks it once."""
    if memory is None:
        return router.db_for_read(State)
    memory.alias = memory.alias or router.db_for_read(State)
    return memory.alias


def read(
    customer: str | None, memory: RequestMemory | None, alias: str | None = None
) -> ServingState:
    """One query, for the live build and the history. A request keeps its first build and alias."""
    readings = memory.readings if memory else {}
    if customer in readings:
        return readings[customer]  # type: ignore[no-any-return]
    pinned: ServingState | None = next(iter(readings.values()), None)
    if pinned and customer is None:
        return ServingState(alias=pinned.alias, snapshot=pinned.snapshot, revision=pinned.revision)
    alias = pinned.alias if pinned else alias or choose_alias(memory)
    params = [] if customer is None else [customer, customer, clock.now() - INTEREST_LIFETIME]
    found = read_promptly(alias, *_state_sql(alias, customer is not None), params)
    manifest, token, due_at, wake_after, *history = found[0] if found else ("", "", None, 0)
    snapshot = pinned.snapshot if pinned else snapshot_of(manifest, alias)
    scheduling.nudge(snapshot.manifest if snapshot else None, due_at, wake_after)
    events = _events(*history) if history else Events()
    reading = ServingState(
        alias=alias, snapshot=snapshot, revision=revision_of(token, alias), events=events
    )
    readings[customer] = reading
    return reading


def read_rows(reading: ServingState, products: Sequence[str], customer: str | None) -> Rows:
    """One query, for these subjects' ``Similarity`` rows in the reading's build."""
    if reading.snapshot is None or not (products or customer):
        return Rows(products={})
    manifest = reading.snapshot.manifest
    builds = [manifest.base, manifest.build]
    params = [
        *([*builds, *products] if products else []),
        *([*builds, customer] if customer else []),
    ]
    found = read_promptly(
        reading.alias, *_rows_sql(reading.alias, len(products), bool(customer)), params
    )
    product_rows, own, neighbours = {}, None, ""
    for _, key, packed_neighbours, data in sorted(found, key=lambda row: row[0]):
        if packed_neighbours is None:
            product_rows[key] = bytes(data)
        else:
            own, neighbours = bytes(data), packed_neighbours
    return Rows(products=product_rows, customer=own, neighbours=neighbours)


def _events(bought: str, dates: str, amounts: str, seen: str, seen_at: str, kinds: str) -> Events:
    """From the joined columns of the purchases, and of the views and carts."""
    events = Events()
    if bought:
        times = numbers(dates)
        columns = np.array([times, numbers(amounts), np.full_like(times, LineKind.PURCHASE)])
        events = Events(bought.split(SEPARATOR), columns)
    if seen:
        interests = zip(seen.split(SEPARATOR), numbers(kinds), numbers(seen_at), strict=True)
        events = events.with_visit(list(interests))
    return events


def _joined(vendor: str, *columns: str) -> str:
    joined = (joined_sql(vendor, column, nullable=False) for column in columns)
    return ", ".join(f"{sql} AS c{number}" for number, sql in enumerate(joined))


def _tables(alias: str, *models: Any) -> list[str]:
    return [connections[alias].ops.quote_name(model._meta.db_table) for model in models]


@cache
def _state_sql(alias: str, with_history: bool) -> tuple[str, str]:
    # The last three are read next if they have changed, so a lock on them must stop this query.
    tables = _tables(alias, State, Purchase, Interest, Import, Part, Rule, ForgottenCustomer)
    state, purchase, interest, imports, *read_next = tables
    vendor = connections[alias].vendor
    columns, history = "s.manifest, s.revision, s.due_at, s.wake_after", ""
    if with_history:
        amount = thousandths_sql(vendor, "p.quantity")
        columns += ", h.*, v.*"
        history = f""", (
            SELECT {_joined(vendor, "p.product", "p.timestamp", amount)}
            FROM {purchase} p WHERE p.customer = %s AND (p.source = '' OR p.source NOT IN (
                SELECT source FROM {imports} WHERE status <> '{Import.Status.FINISHED}'
            ))
        ) h, (
            SELECT {_joined(vendor, "i.product", "i.timestamp", "i.kind")}
            FROM {interest} i WHERE i.customer = %s AND i.timestamp >= %s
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
