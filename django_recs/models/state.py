"""Two tables of one row each. Their times are ``time.time()``."""

import time
from typing import Any, Self
from uuid import uuid4

from django.db import models, router

from django_recs.http.memory import invalidate_cached_state
from django_recs.models.fields import InternalModel


class Singleton(InternalModel):
    """A table of one row, which is made when it is first needed."""

    PK = 1

    class Meta(InternalModel.Meta):
        abstract = True

    @classmethod
    def row(cls) -> models.QuerySet[Self]:
        """On the primary database: a replica's copy is too old to act on."""
        return cls._default_manager.using(router.db_for_write(cls)).filter(pk=cls.PK)

    @classmethod
    def load(cls) -> Self:
        return cls.row().get_or_create(pk=cls.PK)[0]

    @classmethod
    def change(cls, **values: Any) -> None:
        if not cls.row().update(**values):
            cls.load()
            cls.row().update(**values)
        invalidate_cached_state()


class State(Singleton):
    """Which build is live, and whether another is wanted. Every list reads this row."""

    # The live build, as django_recs.storage.manifest writes it; empty before the first.
    manifest = models.TextField(blank=True)
    # Changes when processes must read the merchant's rules or the forgotten customers again.
    revision = models.CharField(max_length=32, blank=True)

    # A counter, not a flag: an order that arrives during a rebuild must cause another.
    requested = models.BigIntegerField(default=0)
    full_requested = models.BooleanField(default=False)
    due_at = models.FloatField(null=True, blank=True)
    delay = models.FloatField(default=10)

    # Until then a runner is known to be on its way, and needs no second message.
    wake_after = models.FloatField(default=0)
    woken_at = models.FloatField(default=0)
    picked_up_at = models.FloatField(default=0)
    runner_error = models.TextField(blank=True)

    @classmethod
    def revise(cls) -> None:
        cls.change(revision=uuid4().hex)


class Lease(Singleton):
    """Who may build. Apart from State, so that a builder's transaction never blocks a checkout."""

    # How long a killed builder keeps the next one waiting.
    SECONDS = 15
    # No renewal reaches further ahead than this, unless the builder's clock was wrong.
    FURTHEST = SECONDS + 60

    owner = models.CharField(max_length=32, blank=True)
    expires_at = models.FloatField(default=0)

    @classmethod
    def take(cls, owner: str) -> bool:
        cls.load()
        now = time.time()
        free = cls.row().exclude(expires_at__range=(now, now + cls.FURTHEST))
        return bool(free.update(owner=owner, expires_at=now + cls.SECONDS))

    @classmethod
    def is_held(cls) -> bool:
        return 0 <= cls.load().expires_at - time.time() <= cls.FURTHEST
