"""Adds the counts that one process holds in memory to those in the database."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Self

from django.db import router, transaction
from django.db.models import F
from django.utils import timezone

from django_recs.db.bulk import bulk_insert, primary
from django_recs.models import Click, Erasure, Participant, Tally
from django_recs.serving import holdout
from django_recs.shop import clock, keys


@dataclass
class PendingCounts:
    """What one process has counted and not stored yet."""

    # By day and list.
    impressions: Counter[tuple[date, str]] = field(default_factory=Counter)
    clicks: Counter[tuple[date, str]] = field(default_factory=Counter)
    # When a customer last clicked a product in a list, and first saw a list of the hold-out.
    clicked: dict[tuple[str, str, str], int] = field(default_factory=dict)
    participants: dict[str, int] = field(default_factory=dict)

    def absorb(self, later: Self, most: int) -> None:
        """Keeps the first ``most`` clicks and participants."""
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


def store(counts: PendingCounts) -> None:
    with transaction.atomic(using=router.db_for_write(Tally)):
        # In one order, so that two processes cannot each hold a row that the other needs.
        for day, name in sorted(counts.impressions.keys() | counts.clicks.keys()):
            which = {"day": day, "list_name": name}
            added = {
                "impressions": F("impressions") + counts.impressions[day, name],
                "clicks": F("clicks") + counts.clicks[day, name],
            }
            if not primary(Tally).filter(**which).update(**added):
                primary(Tally).bulk_create([Tally(**which)], ignore_conflicts=True)
                primary(Tally).filter(**which).update(**added)
        if counts.clicked or counts.participants:
            _store_customers(counts)


def _store_customers(counts: PendingCounts) -> None:
    oldest = min([*counts.clicked.values(), *counts.participants.values()])
    erasures = primary(Erasure).filter(timestamp__gte=oldest).order_by("timestamp")
    erased = dict(erasures.values_list("digest", "timestamp"))

    def is_kept(customer: str, timestamp: int) -> bool:
        return not erased or erased.get(keys.forgotten_key(customer), 0) < timestamp

    clicks = [(*click, at) for click, at in counts.clicked.items() if is_kept(click[0], at)]
    bulk_insert(Click, ("customer", "product", "list_name", "timestamp"), clicks)
    share = holdout.share()
    seen = [(key, share, at) for key, at in sorted(counts.participants.items()) if is_kept(key, at)]
    bulk_insert(Participant, ("customer", "share", "timestamp"), seen, ignore_conflicts=True)
