"""A module that can be saved as it is: what the class would count, then the class."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import DatabaseError, router

from django_recs.db.bulk import primary
from django_recs.db.guard import savepoint
from django_recs.mirror.lines import counted_lines
from django_recs.scaffold.paths import Guess
from django_recs.scaffold.source import CLASS_NAME, write_class
from django_recs.scaffold.statuses import Statuses, find_statuses

MAX_STATUSES_SHOWN = 30


def write_module(guess: Guess, others: Sequence[Guess] = ()) -> str:
    statuses = find_statuses(guess)
    try:
        with savepoint(router.db_for_write(guess.line_model)):
            seen = statuses.count_lines(guess) if statuses else {}
            source = write_class(guess, statuses, statuses.not_sold(seen) if statuses else [])
            notes = list(_counts(guess, source, statuses, seen))
    except DatabaseError as error:
        source = write_class(guess, statuses, statuses.not_sold({}) if statuses else [])
        notes = [f"The lines could not be counted: {' '.join(str(error).split())}"]
    if others:
        labels = ", ".join(other.line_model._meta.label for other in others)
        notes.append(f"Other models that look like order lines: {labels}. recs_init takes one.")
    app = guess.line_model._meta.app_config.name
    app = "yourproject" if app.startswith("oscar.") else app
    notes += [
        "",
        f"Save this as {app.replace('.', '/')}/recs.py, and add to your settings:",
        f'RECS = {{"SHOP": "{app}.recs.{CLASS_NAME}"}}',
    ]
    return "".join(f"# {note}".rstrip() + "\n" for note in notes) + "\n" + source


def _counts(
    guess: Guess, source: str, statuses: Statuses | None, seen: dict[Any, int]
) -> Iterator[str]:
    # Counting with the printed class itself keeps the figures true to it.
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    counted = counted_lines(namespace[CLASS_NAME]())
    total = primary(guess.line_model).count()
    yield f"This class counts {counted.count():,} of {_lines(total)} as purchases."
    if statuses is None:
        yield "Orders have no status field."
        return
    yield f"Order statuses ({statuses.lookup}):{'' if seen else ' none yet.'}"
    counted_statuses = statuses.count_lines(guess, counted)
    for value, count in list(seen.items())[:MAX_STATUSES_SHOWN]:
        label = statuses.labels.get(value, str(value))
        meaning = "" if label.lower() == str(value).lower() else f" ({label})"
        verdict = "" if value in counted_statuses else ", not counted"
        yield f"  {value!r}{meaning}: {_lines(count)}{verdict}"
    if len(seen) > MAX_STATUSES_SHOWN:
        yield f"  and {len(seen) - MAX_STATUSES_SHOWN:,} more."


def _lines(count: int) -> str:
    return f"{count:,} line{'' if count == 1 else 's'}"
