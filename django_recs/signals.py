"""Signals for operators. Both are sent by the process that builds, with ``build=``."""

from django.dispatch import Signal

build_finished = Signal()
# Also carries ``error=``, the exception.
build_failed = Signal()
