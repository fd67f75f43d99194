"""Reads out all that is held of one person. It names nobody else."""

from typing import Any

from django_recs.db.bulk import primary
from django_recs.models import Click, Interest, Participant, Similarity
from django_recs.privacy.people import Person, purchases_of
from django_recs.results import counting
from django_recs.serving import holdout
from django_recs.shop import clock


def export(person: Person) -> dict[str, Any]:
    counting.flush()
    purchases = [purchase for batch in purchases_of([person]) for purchase in batch]

    def theirs(model: Any) -> Any:
        rows = primary(model).filter(customer=person.customer).order_by("timestamp", "pk")
        return rows if person.customer else ()

    return {
        "customer": person.customer,
        "purchases": [
            {
                "order": purchase.order,
                "product": purchase.product,
                "quantity": purchase.quantity,
                "date": _date(purchase),
                "source": purchase.source or "shop",
            }
            for purchase in sorted(purchases, key=lambda row: (row.timestamp, row.pk))
        ],
        "interests": [
            {"product": row.product, "kind": row.Kind(row.kind).name.lower(), "date": _date(row)}
            for row in theirs(Interest)
        ],
        "neighbour_similarities": _similarities(person.customer),
        "clicks": [
            {"product": click.product, "list": click.list_name, "date": _date(click)}
            for click in theirs(Click)
        ],
        "experiments": [
            {"held_out": holdout.lot(row.customer) < row.share, "since": _date(row)}
            for row in theirs(Participant)
        ],
    }


def _similarities(customer: str) -> list[float]:
    from django_recs.engine.data.packing import customer_similarities

    rows = primary(Similarity).filter(kind=Similarity.Kind.CUSTOMER, key=customer)
    row = rows.order_by("build").last()
    return customer_similarities(bytes(row.data)).tolist() if row else []


def _date(row: Any) -> str:
    return clock.to_datetime(row.timestamp).isoformat()
