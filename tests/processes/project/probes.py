"""Tells the tests what each process does, and holds a process at a statement that they choose."""

import json
import os
import re
import sys
import time

from django.apps import AppConfig
from django.conf import settings
from django.db.backends.signals import connection_created

from django_recs.signals import build_failed, build_finished

LONGEST_HOLD = 120


class Probes(AppConfig):
    name = "tests.processes.project"

    def ready(self):
        connection_created.connect(_watch)
        build_finished.connect(_finished)
        build_failed.connect(_failed)
        if sys.argv[0].endswith("child.py"):
            note("child")
        if "celery.app" in sys.modules:
            from celery.signals import task_postrun, task_prerun, worker_ready

            task_prerun.connect(_task_begun)
            task_postrun.connect(_task_ended)
            worker_ready.connect(_worker_ready)


def note(event, **values):
    with (settings.FOLDER / "events").open("a") as file:
        file.write(json.dumps({"event": event, "pid": os.getpid(), **values}) + "\n")


def _finished(build, **kwargs):
    note(
        "finished", build=build.pk, status=build.status, purchases=build.purchases, full=build.full
    )


def _failed(build, error, **kwargs):
    note("failed", build=build.pk, status=build.status, error=str(error))


def _task_begun(**kwargs):
    note("task begun")


def _task_ended(task, state, **kwargs):
    note("task", name=task.name.rpartition(".")[2], state=state)


def _worker_ready(**kwargs):
    note("worker")


def _watch(connection, **kwargs):
    if _hold_at_gates not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _hold_at_gates)


def _hold_at_gates(execute, sql, params, many, context):
    """A read is held before it runs: on SQLite, its unread rows would keep the file locked."""
    if sql.startswith("SELECT"):
        _pass_gates(sql)
        return execute(sql, params, many, context)
    result = execute(sql, params, many, context)
    _pass_gates(sql)
    return result


def _pass_gates(sql):
    for gate in (settings.FOLDER / "gates").iterdir():
        if not gate.suffix:
            _hold(gate, f"{os.getpid()} " + re.sub('[`"]', "", sql))


def _hold(gate, statement):
    """The first process to match renames the gate after itself, and waits until it is removed."""
    held = gate.with_suffix(f".{os.getpid()}")
    try:
        if not re.search(gate.read_text(), statement):
            return
        gate.rename(held)
    except FileNotFoundError:
        return
    end = time.monotonic() + LONGEST_HOLD
    while held.exists() and time.monotonic() < end:
        time.sleep(0.01)
