"""Runs an evaluation. It only reads, so it needs no lease and a rebuild may run beside it."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from typing import Any

from django.utils import timezone

from django_recs.building.sources import read_sources
from django_recs.conf import conf
from django_recs.db.bulk import primary
from django_recs.engine.evaluation import evaluate
from django_recs.engine.strategies import installed_strategies
from django_recs.mirror.key_codes import KeyEncoder
from django_recs.mirror.purchase_arrays import PurchaseArrays, read_other_sources
from django_recs.mirror.reconcile import shop_purchases
from django_recs.models import Evaluation
from django_recs.shop import get_shop


def run(
    evaluation: Evaluation,
    *,
    strategies: Sequence[str] = (),
    progress: Callable[[str], None] = lambda stage: None,
    **options: Any,
) -> None:
    """Fills in ``evaluation``. ``options`` are those of the engine's ``evaluate``."""
    saved_at = 0.0

    def report(stage: str) -> None:
        nonlocal saved_at
        progress(stage)
        if time.monotonic() - saved_at > 2:
            saved_at = time.monotonic()
            _save(evaluation, status=Evaluation.Status.RUNNING, stage=stage[:100])

    try:
        report("Reading the orders")
        shop, encoder = get_shop(), KeyEncoder()
        purchases = chain(shop_purchases(shop, encoder), read_other_sources(encoder))
        sources = read_sources(shop, PurchaseArrays.joined(purchases), encoder)
        scores = evaluate(
            sources.dataset,
            strategies=strategies or installed_strategies(),
            neighbours=conf.neighbours,
            progress=report,
            **options,
        )
    except BaseException as error:
        text = "".join(traceback.format_exception_only(error)).strip()[-2000:]
        _save(evaluation, status=Evaluation.Status.FAILED, error=text)
        raise
    _save(
        evaluation,
        status=Evaluation.Status.FINISHED,
        stage="",
        strategy=conf.strategy,
        purchases=sources.counts["purchases"],
        scores=[asdict(score) for score in scores],
    )
    if _is_stored(evaluation):
        primary(Evaluation).filter(pk__lt=evaluation.pk).delete()


class _Replaced(Exception):
    """The admin's button was pressed again, and a newer evaluation has taken this one's place."""


def run_requested() -> None:
    """Runs the evaluation that the admin asked for, unless another worker has taken it."""
    waiting = primary(Evaluation).filter(status=Evaluation.Status.WAITING)
    evaluation = waiting.order_by("pk").last()
    running = {"status": Evaluation.Status.RUNNING, "updated_at": timezone.now()}
    # A task may be delivered twice, and only one of its runs can make this change.
    if evaluation is None or not waiting.filter(pk=evaluation.pk).update(**running):
        return

    def stop_if_replaced(stage: str) -> None:
        if not _is_stored(evaluation):
            raise _Replaced

    with suppress(_Replaced):
        run(evaluation, progress=stop_if_replaced)


def _is_stored(evaluation: Evaluation) -> bool:
    return primary(Evaluation).filter(pk=evaluation.pk).exists()


def _save(evaluation: Evaluation, **values: Any) -> None:
    values["updated_at"] = timezone.now()
    vars(evaluation).update(values)
    # Not save(), which would bring back a row that a newer evaluation has replaced.
    primary(Evaluation).filter(pk=evaluation.pk).update(**values)
