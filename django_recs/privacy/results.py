"""The results' part in exporting and forgetting a customer."""

from typing import Any

from django_recs.conf import conf
from django_recs.db.bulk import primary
from django_recs.models import Click, Erasure, Participant
from django_recs.results import counting
from django_recs.serving import holdout
from django_recs.shop import clock, keys


def export(customer: str) -> dict[str, Any]:
    counting.flush()
    clicks = primary(Click).filter(customer=customer).order_by("timestamp", "pk")
    return {
        "clicks": [
            {"product": click.product, "list": click.list_name, "date": _date(click.timestamp)}
            for click in clicks
        ],
        "experiments": [
            {"held_out": holdout.lot(customer) < row.share, "since": _date(row.timestamp)}
            for row in primary(Participant).filter(customer=customer).order_by("timestamp")
        ],
    }


def forget(customer: str) -> None:
    if conf.results:
        primary(Erasure).create(digest=keys.forgotten_key(customer), timestamp=clock.now())
    primary(Click).filter(customer=customer).delete()
    primary(Participant).filter(customer=customer).delete()


def _date(timestamp: int) -> str:
    return clock.to_datetime(timestamp).isoformat()
