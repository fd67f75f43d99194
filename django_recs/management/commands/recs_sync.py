from typing import Any

from django_recs import privacy
from django_recs.management.progress import ProgressCommand
from django_recs.scheduling import request_rebuild
from django_recs.shop import get_shop


class Command(ProgressCommand):
    help = "Makes the purchases equal to the shop's order lines, past ones included."

    def handle(self, *args: Any, **options: Any) -> None:
        from django_recs.mirror.codes import KeyEncoder
        from django_recs.mirror.reconcile import reconcile

        privacy.sweep(get_shop())
        result = reconcile(get_shop(), KeyEncoder(), self.progress)
        if result.orders_synced:
            request_rebuild()
        self.say(f"Synced {result.orders_synced:,} orders; {len(result.purchases):,} lines count.")
