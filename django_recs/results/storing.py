"""Adds one process's counts to everyone's."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import ClassVar, Self

from django.db import router, transaction
from django.db.models import F
from django.utils import timezone

from django_recs.db.bulk import bulk_insert, primary
from django_recs.models import Click, Erasure, Participant, Tally
from django_recs.serving import holdout
from django_recs.shop import clock, keys


@dataclass
class Batch:
    # Every time zone's days begin at a multiple of this many seconds.
    PERIOD: ClassVar[int] = 900

    # By period and list.
    impressions: Counter[tuple[int, str]] = field(default_factory=Counter)
    clicks: Counter[tuple[int, str]] = field(default_factory=Counter)
    # Timestamps: by customer, product and list; and by customer.
    clicked: dict[tuple[str, str, str], int] = field(default_factory=dict)
    participants: dict[str, int] = field(default_factory=dict)

    def absorb(self, later: Self, most: int) -> None:
        self.impressions += later.impressions
        self.clicks += later.clicks
        self.clicked = dict(islice((self.clicked | later.clicked).items(), most))
        self.participants = dict(islice((later.participants | self.participants).items(), most))


def day_of(timestamp: float) -> date:
    """In the project's time zone, whichever a request has activated."""
    moment = clock.to_datetime(timestamp)
    if timezone.is_aware(moment):
        moment = moment.astimezone(timezone.get_default_timezone())
    return moment.date()


def store(batch: Batch) -> None:
    with transaction.atomic(using=router.db_for_write(Tally)):
        # In one order, so that two processes cannot each hold a row that the other needs.
        for period, name in sorted(batch.impressions.keys() | batch.clicks.keys()):
            which = {"day": day_of(period * Batch.PERIOD), "list_name": name}
            added = {
                "impressions": F("impressions") + batch.impressions[period, name],
                "clicks": F("clicks") + batch.clicks[period, name],
            }
            if not primary(Tally).filter(**which).update(**added):
                primary(Tally).bulk_create([Tally(**which)], ignore_conflicts=True)
                primary(Tally).filter(**which).update(**added)
        if batch.clicked or batch.participants:
            _store_customers(batch)


def _store_customers(batch: Batch) -> None:
    oldest = min([*batch.clicked.values(), *batch.participants.values()])
    erasures = primary(Erasure).filter(timestamp__gte=oldest).order_by("timestamp")
    erased = dict(erasures.values_list("digest", "timestamp"))

    def stands(customer: str, timestamp: int) -> bool:
        return not erased or erased.get(keys.forgotten_key(customer), 0) < timestamp

    clicks = [(*click, at) for click, at in batch.clicked.items() if stands(click[0], at)]
    bulk_insert(Click, ("customer", "product", "list_name", "timestamp"), clicks)
    share = holdout.share()
    seen = [(key, share, at) for key, at in sorted(batch.participants.items()) if stands(key, at)]
    bulk_insert(Participant, ("customer", "share", "timestamp"), seen, ignore_conflicts=True)
