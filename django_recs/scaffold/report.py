"""A module that can be saved as it is: what the class would count, then the class."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import DatabaseError, router

from django_recs.db.bulk import primary
from django_recs.db.guard import savepoint
from django_recs.mirror.lines import counted_lines
from django_recs.scaffold.paths import Guess
from django_recs.scaffold.source import CLASS_NAME, write_class
from django_recs.scaffold.statuses import StatusField, find_status_field

MAX_STATUSES_SHOWN = 30


def write_module(guess: Guess, others: Sequence[Guess] = ()) -> str:
    status = find_status_field(guess)
    seen: dict[Any, int] = {}
    try:
        with savepoint(router.db_for_write(guess.line_model)):
            seen = status.count_lines(primary(guess.line_model)) if status else {}
            notes = list(_counts(guess, status, seen))
    except DatabaseError as error:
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
    comments = "".join(f"# {note}".rstrip() + "\n" for note in notes)
    return f"{comments}\n{write_class(guess, status, seen)}"


def _counts(guess: Guess, status: StatusField | None, seen: dict[Any, int]) -> Iterator[str]:
    # Counting with the printed class itself keeps the figures true to it.
    namespace: dict[str, Any] = {}
    exec(write_class(guess, status, seen), namespace)
    counted = counted_lines(namespace[CLASS_NAME]())
    total = primary(guess.line_model).count()
    yield f"This class counts {counted.count():,} of {_lines(total)} as purchases."
    if status is None:
        yield "Orders have no status field."
        return
    yield f"Order statuses ({status.lookup}):{'' if seen else ' none yet.'}"
    counted_statuses = status.count_lines(counted)
    for value, count in list(seen.items())[:MAX_STATUSES_SHOWN]:
        label = status.labels.get(value, str(value))
        meaning = "" if label.lower() == str(value).lower() else f" ({label})"
        verdict = "" if value in counted_statuses else ", not counted"
        yield f"  {value!r}{meaning}: {_lines(count)}{verdict}"
    if len(seen) > MAX_STATUSES_SHOWN:
        yield f"  and {len(seen) - MAX_STATUSES_SHOWN:,} more."


def _lines(count: int) -> str:
    return f"{count:,} line{'' if count == 1 else 's'}"
