"""Whether all is well, and if not, what to do. Reads no more than a few rows of any table."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import timezone
from django.utils.translation import gettext as _

from django_recs import scheduling
from django_recs.conf import conf
from django_recs.db.bulk import primary
from django_recs.mirror.lines import counted_lines
from django_recs.models import Build, Lease, State
from django_recs.shop import get_shop
from django_recs.storage.manifest import Manifest

# Seconds that a runner may take to answer.
PICK_UP_PATIENCE = 20
LINES_TRIED = 1000
MIN_REPEAT_CUSTOMERS = 30


@dataclass(frozen=True)
class Diagnosis:
    """One thing that is wrong, and what to do about it."""

    code: str
    # As in Django's messages: "warning" or "error".
    level: str
    problem: str
    fix: str
    detail: str = ""


class Health:
    """The state of the builds and of whatever runs them, at one moment."""

    def __init__(self) -> None:
        self._state = State.load()
        self._now = time.time()
        manifest = Manifest.loads(self._state.manifest)
        self.live = primary(Build).filter(pk=manifest.build).first() if manifest else None
        self.latest = primary(Build).order_by("pk").last()
        self.runner = scheduling.get_runner()
        self.waiting = max(self._state.requested - self._state.built, 0)

    @cached_property
    def running(self) -> Build | None:
        is_open = self.latest is not None and self.latest.status == Build.Status.RUNNING
        return self.latest if is_open and Lease.load().expires_at > self._now else None

    @property
    def due_at(self) -> datetime | None:
        """When the next rebuild will start, if that is still to come."""
        wait = (self._state.due_at or 0) - self._now
        return timezone.now() + timedelta(seconds=wait) if wait > 0 else None

    @property
    def is_busy(self) -> bool:
        return bool(self.running or (self.waiting and self.runner.automatic))

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        found = [*self._of_orders()]
        if not self.running:
            found += [*self._of_runner(), *self._of_builds()]
        return sorted(found, key=lambda diagnosis: diagnosis.level != "error")

    def _of_orders(self) -> Iterator[Diagnosis]:
        shop, built = get_shop(), self.live if self.live and self.live.purchases else None
        newest = primary(shop.schema.line_model).order_by("-pk").values_list("pk", flat=True)
        tried = list(newest[:LINES_TRIED])
        if not tried and not built:
            yield Diagnosis(
                "no_orders",
                "warning",
                _("The shop has no orders yet, so there is nothing to recommend from."),
                _("Lists fill as orders come. Load past orders with manage.py recs_import."),
            )
        elif tried and not counted_lines(shop).filter(pk__gte=tried[-1]).exists():
            yield Diagnosis(
                "no_lines",
                "error",
                _("The shop's filter matches no lines among the latest %(count)s order lines.")
                % {"count": len(tried)},
                _("Check get_lines() in %(shop)s, such as the statuses that it names.")
                % {"shop": conf.shop},
            )
        elif built and built.repeat_customers < MIN_REPEAT_CUSTOMERS:
            yield Diagnosis(
                "few_repeat_customers",
                "warning",
                _("Too few repeat customers to personalise well: %(count)s so far.")
                % {"count": built.repeat_customers},
                _(
                    "Lists lean on best sellers and on what is bought together meanwhile. Load "
                    "past orders with manage.py recs_import, and check that customer_field leads "
                    "to the buyer."
                ),
            )

    def _of_runner(self) -> Iterator[Diagnosis]:
        state, long_ago = self._state, self._now - PICK_UP_PATIENCE
        is_overdue = state.due_at is not None and state.due_at < long_ago
        is_wanted = self.live is None or state.due_at is not None
        is_ignored = is_wanted and state.woken_at < long_ago
        if not self.runner.automatic:
            age = (timezone.now() - self.live.started_at).total_seconds() if self.live else 0
            if is_overdue or age > conf.max_age:
                yield Diagnosis(
                    "manual",
                    "warning",
                    _("A rebuild is due, and this shop rebuilds only by command."),
                    _("Run manage.py recs_rebuild, or have cron run it with --if-due."),
                )
        elif state.runner_error:
            problem, fix = _("The rebuild could not be started."), self.runner.if_not_started
            yield Diagnosis("runner_error", "error", problem, fix, state.runner_error)
        elif state.woken_at > state.picked_up_at and (is_overdue or is_ignored):
            problem = _("No worker has picked up the rebuild task.")
            yield Diagnosis("no_worker", "error", problem, self.runner.if_not_picked_up)

    def _of_builds(self) -> Iterator[Diagnosis]:
        retry = _("Lists stay as they were. Fix the cause, then rebuild.")
        if self.latest and self.latest.status == Build.Status.FAILED:
            problem = _("The last rebuild failed.")
            yield Diagnosis("failed", "error", problem, retry, self.latest.error)
        elif self.latest and self.latest.status == Build.Status.RUNNING:
            problem = _("The last rebuild stopped: it was killed, or ran out of memory.")
            yield Diagnosis("stopped", "error", problem, retry)
        elif self.live is None:
            yield Diagnosis(
                "no_build",
                "warning",
                _("Nothing has been built yet, so lists come from the latest orders alone."),
                _("Rebuild now, or run manage.py recs_rebuild."),
            )
