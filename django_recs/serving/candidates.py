"""What rankers hand on: items in the shop's keys, before the shop has said what it may show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

# A reason's code, and the key of the product that it names.
KeyedReason: TypeAlias = tuple[str, str | None]


@dataclass(slots=True)
class Candidate:
    """An item that a list may hold."""

    key: str
    score: float
    # None leaves it to the ranker, which works it out only for the few that may be shown.
    reason: KeyedReason | None = None
    # The rules fill these in, as far as they need them.
    categories: tuple[str, ...] = ()
    boost: float = 1
    is_pinned: bool = False


class CandidateSource(Protocol):
    """What every ranker offers."""

    def candidates(self, depth: int) -> Iterator[Candidate]:
        """All of them, best first. The list will most likely need no more than ``depth``."""

    def reasons(self, keys: Sequence[str]) -> list[KeyedReason]: ...


def best_first(scores: dict[str, float]) -> Iterator[Candidate]:
    best = sorted(scores, key=lambda key: (-scores[key], len(key), key))
    return (Candidate(key, scores[key]) for key in best)


def give_reasons(candidates: Sequence[Candidate], ranker: CandidateSource) -> None:
    if lacking := [candidate for candidate in candidates if candidate.reason is None]:
        reasons = ranker.reasons([candidate.key for candidate in lacking])
        for candidate, reason in zip(lacking, reasons, strict=True):
            candidate.reason = reason
