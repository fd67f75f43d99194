import re
import time
from typing import Any

from django.core.management.base import BaseCommand


class ProgressCommand(BaseCommand):
    """Prints each new stage, and a stage's counts at most every other second."""

    _verbosity = 1
    _stage = ""
    _printed_at = 0.0

    def execute(self, *args: Any, **options: Any) -> Any:
        self._verbosity = options["verbosity"]
        return super().execute(*args, **options)

    def say(self, text: str) -> None:
        if self._verbosity:
            self.stdout.write(text)
            self.stdout.flush()

    def progress(self, text: str) -> None:
        stage = re.sub(r"[\d,]+", "", text)
        if stage != self._stage or time.monotonic() - self._printed_at > 2:
            self._stage, self._printed_at = stage, time.monotonic()
            self.say(f"{text}...")
