"""``{% cache %}`` stores one caller's fragment for all, so nothing personal may be drawn in it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from django_recs.scope import inside_cached_fragment
from django_recs.serving.recommendation import Recommendation


class PersonalList(Sequence[Recommendation]):
    """A caller's list, which turns into the visitor's when read inside ``{% cache %}``."""

    def __init__(
        self, own: list[Recommendation], visitors: Callable[[], list[Recommendation]]
    ) -> None:
        self._own, self._visitors = own, cache(visitors)

    def __len__(self) -> int:
        return len(self._current())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return PersonalList(self._own[index], lambda: self._visitors()[index])
        return self._current()[index]

    def __iter__(self) -> Iterator[Recommendation]:
        return iter(self._current())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._current() == list(other)

    def __repr__(self) -> str:
        return repr(self._current())

    def _current(self) -> list[Recommendation]:
        return self._visitors() if inside_cached_fragment() else self._own
