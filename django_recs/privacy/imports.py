"""Keeps an erased person's history from coming back in a file of old orders."""

from math import inf

from django_recs.db.bulk import primary
from django_recs.models import Erasure, ForgottenOrder, Import, Interest, Purchase
from django_recs.privacy.people import mark_of
from django_recs.shop import keys


class ErasedHistory:
    """Who had been erased when this was made, and which imported orders were theirs."""

    def __init__(self) -> None:
        self._times = dict(
            primary(Erasure).order_by("timestamp").values_list("digest", "timestamp")
        )
        markers = primary(ForgottenOrder).filter(source__startswith=Import.SOURCE_PREFIX)
        self.orders = set(markers.values_list("order", flat=True))

    def erased_at(self, customer: str, name: str) -> float:
        """When the buyer was last erased, whom a file calls ``name``. Nothing older is taken."""
        if not self._times:
            return -inf
        # A number that matched a customer is theirs, whoever had it before.
        by_name = () if customer and name.isdigit() else keys.secrets()
        times = [self._time_of(customer, secret) for secret in keys.secrets()]
        return max(times + [self._time_of(mark_of(name, secret), secret) for secret in by_name])

    def delete_imported(self) -> None:
        """Finds the rows of those who were erased while an import was writing them."""
        if not (self._times and primary(Import).exists()):
            return
        for model in (Purchase, Interest):
            imported = primary(model).filter(source__startswith=Import.SOURCE_PREFIX).order_by()
            for customer, guest in imported.values_list("customer", "guest").distinct():
                if (until := self._time_of(customer or guest)) > -inf:
                    imported.filter(customer=customer, guest=guest, timestamp__lte=until).delete()

    def _time_of(self, buyer: str, secret: str | None = None) -> float:
        return self._times.get(keys.forgotten_key(buyer, secret), -inf) if buyer else -inf
