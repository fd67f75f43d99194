"""Names, ids and numbers, as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from typing import Generic, TypeVar

T = TypeVar("T")

BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n"})
# Many shops give every guest the id 0. A comma is what is left of an empty "Last, First".
_NOBODY = BLANKS | {"0", "0.0", "0,0", "0.00", "0,00", "guest", "anonymous", ","}
_WHOLE_FLOAT = re.compile(r"(\d+)[.,]0{1,2}")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
# Excel's ways of keeping leading zeros.
_AS_TEXT = re.compile(r"""="(.*)"|'(\d+)""")
_EXPONENT = re.compile(r"[-+]?\d([.,]\d+)?[eE][-+]?\d{1,2}")
_NUMBERS = {
    "point": re.compile(r"([-+]?(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})?)(?:\.(\d*))?"),
    "comma": re.compile(r"([-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)?)(?:,(\d*))?"),
}


class Convention(Generic[T]):
    """One of several ways to read a column, such as day first or month first.

    Unless the user chose, a value with two readings waits for the rest of the column to rule
    one out. ``column`` is only read as far as that takes. If nothing does, ``usual`` decides.
    """

    def __init__(
        self,
        readings: Callable[[str], Mapping[str, T]],
        column: Callable[[], Iterable[str]],
        *,
        doubt: str,
        flag: str,
        chosen: str | None,
        usual: str | None = None,
    ) -> None:
        self._readings, self._column, self._doubt, self._flag = readings, column, doubt, flag
        self._usual = usual
        self._possible = {chosen} if chosen else None
        self._evidence = f"{flag} {chosen}"

    def read(self, text: str) -> T | None:
        """None for a value that no convention can read."""
        readings = self._readings(text)
        if not readings:
            return None
        if self._possible is None:
            if len(readings) > 1 and len(set(readings.values())) == 1:
                return next(iter(readings.values()))
            self._possible = self._survey()
        allowed = {name: value for name, value in readings.items() if name in self._possible}
        if not allowed:
            raise ValueError(f"{text!r} is not written in the same way as {self._evidence}.")
        if len(set(allowed.values())) > 1:
            choices = " or ".join(f"{self._flag} {name} ({it})" for name, it in allowed.items())
            raise ValueError(f"{text!r} is ambiguous ({self._doubt}): pass {choices}.")
        return next(iter(allowed.values()))

    def _survey(self) -> set[str]:
        possible: set[str] = set()
        for text, _ in groupby(self._column()):
            names = set(self._readings(text))
            narrowed = possible & names if possible else names
            if narrowed and narrowed != possible:
                possible, self._evidence = narrowed, f"{text!r} elsewhere in the file"
            if len(possible) == 1:
                break
        return {self._usual} if self._usual in possible else possible


def is_blank(text: str) -> bool:
    return text.strip().lower() in BLANKS


def is_nobody(text: str) -> bool:
    return text.strip().lower() in _NOBODY


@lru_cache(4096)
def simplify(name: str) -> str:
    """``Customer ID``, ``customer_id`` and ``CustomerID`` are one name."""
    return (
        "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name.strip()
    )


def words(name: str) -> list[str]:
    """Of ``Customer ID``, ``customer_id`` or ``CustomerID``, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def clean_id(text: str) -> str:
    text = text.strip()
    if text.isascii() and text.isalnum():
        return text
    if text.isdecimal():
        return unicodedata.normalize("NFKC", text)
    if found := _WHOLE_FLOAT.fullmatch(text) or _AS_TEXT.fullmatch(text):
        return found[found.lastindex or 0]
    if _ROUNDED.fullmatch(text):
        raise ValueError(
            f"a spreadsheet has rounded the id {text!r}. Export it again, with that column as text."
        )
    if "\0" in text:
        raise ValueError(f"the id {text!r} holds a NUL character.")
    return unicodedata.normalize("NFC", text)


def ungrouped(text: str) -> str:
    """An id without the separators that a spreadsheet puts between thousands."""
    return re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text


def number_readings(text: str) -> dict[str, Decimal]:
    """The number by each decimal mark that fits it."""
    text = unicodedata.normalize("NFKC", text)
    # Currency signs, and the spaces and apostrophes that group thousands.
    text = "".join(c for c in text if c not in "'’" and unicodedata.category(c) not in ("Sc", "Zs"))
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text.strip().replace("−", "-"))
    if _EXPONENT.fullmatch(text):
        return dict.fromkeys(_NUMBERS, Decimal(text.replace(",", ".")))
    if not any(map(str.isdecimal, text)):
        return {}
    return {
        mark: Decimal(re.sub("[.,]", "", found[1]) + "." + (found[2] or ""))
        for mark, pattern in _NUMBERS.items()
        if (found := pattern.fullmatch(text))
    }
