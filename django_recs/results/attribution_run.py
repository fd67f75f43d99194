"""Counts orders after a rebuild or on request, never in a checkout; and deletes what is old."""

import time
from dataclasses import asdict
from typing import Any

from django.db import router, transaction

from django_recs.conf import conf
from django_recs.db.bulk import delete_in_batches, primary
from django_recs.models import AttributionRun, Click, Earning, Participant, Tally
from django_recs.results import attribution, comparison, counting
from django_recs.results.storing import day_of
from django_recs.serving import holdout
from django_recs.shop import clock, get_shop
from django_recs.shop.clock import DAY

# The latest days are counted afresh each time, so that a cancelled order drops out.
OPEN_DAYS = 30
COMPARED_DAYS = 90
KEPT_DAYS = 400


def run_if_due(**kwargs: Any) -> None:
    """Waits twenty times as long as the last run took, so that runs use little of the server."""
    if not conf.results:
        return
    last = AttributionRun.load()
    if abs(clock.now() - last.timestamp) >= int(20 * last.seconds):
        run()


def run() -> None:
    """Credits recent orders to clicks, and compares the hold-out's two groups."""
    counting.flush()
    shop, now, started = get_shop(), clock.now(), time.monotonic()
    share, since = holdout.share(), now - OPEN_DAYS * DAY
    earnings = attribution.earnings(shop, since)
    compared = comparison.compare(shop, share, now - COMPARED_DAYS * DAY) if share else None
    summary: dict[str, Any] = {"timestamp": now, "seconds": time.monotonic() - started}
    # When the hold-out has ended, its last comparison stays on the page.
    if compared is not None:
        summary.update(share=share, measures=[asdict(one) for one in compared])
    with transaction.atomic(using=router.db_for_write(Earning)):
        # First, as its row's lock keeps two counts from both adding their earnings.
        AttributionRun.change(**summary)
        primary(Earning).filter(day__gt=day_of(since)).delete()
        primary(Earning).bulk_create(earnings)
    for outdated in (
        primary(Click).filter(timestamp__lt=since - attribution.WINDOW),
        primary(Participant).exclude(share=share),
        primary(Tally).filter(day__lt=day_of(now - KEPT_DAYS * DAY)),
        primary(Earning).filter(day__lt=day_of(now - KEPT_DAYS * DAY)),
    ):
        delete_in_batches(outdated)
