"""A customer's nearest customers in the live build."""

import logging
from collections.abc import Collection

from django.db import DatabaseError

from django_recs.db.guard import savepoint
from django_recs.engine.data.packing import customer_similarities
from django_recs.http.memory import RequestMemory
from django_recs.mirror.customers import find_customers
from django_recs.serving.recommendation import Recommendation
from django_recs.serving.state import choose_alias, read_state
from django_recs.shop.schema import Schema
from django_recs.storage.parts import MissingPart

logger = logging.getLogger("django_recs")


def similar_customers(
    schema: Schema, customer: str, excluded: Collection[str | None], memory: RequestMemory | None
) -> list[Recommendation]:
    try:
        alias = choose_alias(memory)
        with savepoint(alias):
            state = read_state(alias, memory)
            rows = state.snapshot.rows(alias, [], [customer])
    except (DatabaseError, MissingPart):
        logger.exception("Similar customers could not be read.")
        return []
    if not rows.neighbours or state.revision.has_forgotten(customer):
        return []
    scores = customer_similarities(rows.customers[customer]).tolist()
    nearest = {
        key: score
        for key, score in zip(rows.neighbours[customer], scores, strict=False)
        if key and key not in excluded and not state.revision.has_forgotten(key)
    }
    customers = find_customers(schema, nearest)
    return [
        Recommendation(item=customers[key], score=score, reason="similar_customer")
        for key, score in nearest.items()
        if key in customers
    ]
