"""What rankers hand on: items in the shop's keys, before the shop has said what it may show."""

from dataclasses import dataclass
from typing import TypeAlias

# A reason's code, and the key of the product that it names.
KeyedReason: TypeAlias = tuple[str, str | None]


@dataclass(slots=True)
class Candidate:
    """An item that a list may hold."""

    key: str
    score: float
    # The rules fill these in, as far as they need them.
    categories: tuple[str, ...] = ()
    boost: float = 1
    is_pinned: bool = False
