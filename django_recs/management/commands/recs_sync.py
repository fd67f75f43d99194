from typing import Any

from django_recs.management.progress import ProgressCommand
from django_recs.models import Purchase
from django_recs.privacy.deletions import sweep
from django_recs.scheduling import request_rebuild
from django_recs.shop import get_shop


class Command(ProgressCommand):
    help = "Makes the purchases equal to the shop's order lines, past ones included."

    def handle(self, *args: Any, **options: Any) -> None:
        from django_recs.mirror.reconcile import Reconciler

        sweep(get_shop())
        reconciler = Reconciler(get_shop(), self.progress)
        reconciler.compare_all()
        if reconciler.orders_synced:
            # A build that ran beside the copy may have taken rows for seen before their commit.
            request_rebuild(full=reconciler.has_copied)
        lines = Purchase.from_shop().count()
        self.say(f"Synced {reconciler.orders_synced:,} orders; {lines:,} lines count.")
