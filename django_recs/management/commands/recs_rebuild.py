import time
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from django_recs.management.base import ProgressCommand
from django_recs.scheduling import seconds_until_due


class Command(ProgressCommand):
    help = "Syncs the purchases and rebuilds. Returns when the new lists are served."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--if-due",
            action="store_true",
            help="For cron: do nothing unless orders wait or the last full build is over MAX_AGE.",
        )
        parser.add_argument(
            "--full", action="store_true", help="Recompute also what new orders did not touch."
        )

    def handle(self, *args: Any, if_due: bool, full: bool, **options: Any) -> None:
        from django_recs.building.lease import Busy
        from django_recs.building.rebuild import rebuild

        while True:
            try:
                if if_due and seconds_until_due() is None:
                    break
                build = rebuild(full=full, compare_all=not if_due, progress=self.progress)
            except Busy:
                if if_due:
                    self.say("Another rebuild is running.")
                    return
                self.progress("Waiting for another rebuild to finish")
                time.sleep(0.5)
            except Exception as error:
                raise CommandError(f"The rebuild failed: {error}") from error
            else:
                assert build is not None
                self.say(
                    f"{build} is live: {build.purchases:,} purchases, {build.customers:,} customers"
                    f" and {build.products:,} products; {build.rows_written:,} rows written"
                    f" in {build.seconds:.1f} s."
                )
                return
        self.say("No rebuild is due.")
