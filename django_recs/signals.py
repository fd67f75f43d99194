"""What the app announces, to operators and to its own upper layers."""

from django.dispatch import Signal

# Both are sent by the process that builds, with ``build=``.
build_finished = Signal()
# Also carries ``error=``, the exception.
build_failed = Signal()

# A person's data is about to be read out, so whatever is held of them in memory must be stored.
exporting = Signal()

# A list that is not empty was served during a request. The sender is its ``ListType``. Carries
# ``customer=``, a key or None, and ``request=``.
list_served = Signal()
