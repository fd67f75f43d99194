import time
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from django_recs.management.progress import ProgressCommand
from django_recs.models import State
from django_recs.scheduling import schedule


class Command(ProgressCommand):
    help = "Syncs the purchases and rebuilds. Returns when the new lists are served and learnt."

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
        from django_recs.building.rebuild import Mode, rebuild

        mode = Mode.FULL if full else Mode.AUTOMATIC if if_due else Mode.ALWAYS
        while True:
            try:
                is_wanted = not if_due or schedule.seconds_until_due() is not None
                build = rebuild(mode, self.progress) if is_wanted else None
                break
            except Busy:
                if if_due:
                    self.say("Another rebuild is running.")
                    return
                self.progress("Waiting for another rebuild to finish")
                time.sleep(0.5)
            except Exception as error:
                raise CommandError(f"The rebuild failed: {error}") from error
        if build is None:
            self.say("No rebuild is due.")
            return
        if State.load().due_at is not None:  # Orders came meanwhile.
            schedule.wake_runner()
        self.say(
            f"{build} is live: {build.purchases:,} purchases, {build.customers:,} customers"
            f" and {build.products:,} products; {build.rows_written:,} rows written"
            f" in {build.seconds:.1f} s."
        )
        if build.error:
            raise CommandError(f"Its weights could not be learnt: {build.error}")
