"""Reads names, ids, numbers and dates, as spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from typing import Generic, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser
from django.utils.timezone import get_default_timezone

from django_recs.importing.read_options import DATE_ORDERS, ReadOptions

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

EARLIEST_YEAR = 1970
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_NUMERIC_DAY = re.compile(r"(?<![\d:./-])\d{1,2}([/. -]) ?\d{1,2}\1 ?(?:\d{4}|\d{2})(?![\d:])")
_NUMBER = re.compile(r"(\d+)(?:[.,]\d+)?")
# Square names a zone by its city, except for these.
_ZONE_NAMES = {
    "Eastern Time (US & Canada)": "America/New_York",
    "Central Time (US & Canada)": "America/Chicago",
    "Mountain Time (US & Canada)": "America/Denver",
    "Pacific Time (US & Canada)": "America/Los_Angeles",
    "Atlantic Time (Canada)": "America/Halifax",
    "Alaska": "America/Anchorage",
    "Arizona": "America/Phoenix",
    "Hawaii": "Pacific/Honolulu",
    "Edinburgh": "Europe/London",
    "Osaka": "Asia/Tokyo",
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
        """Reads a cell as the rest of its column is written. Returns None if it is unreadable."""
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
    """Drops case and punctuation, so that ``Customer ID`` and ``customer_id`` are one name."""
    return (
        "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name.strip()
    )


def words(name: str) -> list[str]:
    """Splits ``Customer ID``, ``customer_id`` or ``CustomerID`` into words in lower case."""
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
    """Reads a number with each decimal mark that fits it."""
    text = unicodedata.normalize("NFKC", text)
    # Currency signs, and the spaces and apostrophes that group thousands.
    text = "".join(c for c in text if c not in "'’" and unicodedata.category(c) not in ("Sc", "Zs"))
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text.strip().replace("−", "-"))
    if _EXPONENT.fullmatch(text):
        return dict.fromkeys(_NUMBERS, Decimal(text.replace(",", ".")))
    if not any(map(str.isdecimal, text)):
        return {}
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(text):
            readings[mark] = Decimal(re.sub("[.,]", "", found[1]) + "." + (found[2] or ""))
    return readings


class DateReader:
    """Reads one column's dates. ``column`` yields them all, to tell days from months."""

    def __init__(
        self, column: Callable[[], Iterable[str]], options: ReadOptions, usual_order: str | None
    ) -> None:
        def days() -> Iterator[str]:
            return (found[0] for found in map(_NUMERIC_DAY.search, column()) if found)

        convention = Convention(
            lru_cache(4096)(_day_readings),
            days,
            doubt="day or month first?",
            flag="--date-order",
            chosen=options.date_order,
            usual=usual_order,
        )
        self._chosen_zone = options.timezone
        self._zone = options.timezone or get_default_timezone()
        # dateutil is slow, and days and times of day repeat far more than whole dates do.
        self.read = lru_cache(4096)(self._read)
        self._read_day = lru_cache(4096)(convention.read)
        self._read_time = lru_cache(86_400)(self._parse_time)

    def _read(self, text: str, time_of_day: str, zone_name: str) -> datetime:
        """Returns an aware datetime. Some files give the time and the zone in other columns."""
        text = text.strip()
        try:
            moment = self._parse(text)
            if moment and time_of_day:
                moment = datetime.combine(moment, self._read_time(time_of_day), None)
        except (parser.ParserError, OverflowError):
            moment = None
        if moment is None or moment.year < EARLIEST_YEAR:
            raise ValueError(f"{text!r} is not an order's date. Write it as 2024-12-31 23:59.")
        if moment.tzinfo is None:
            zone = (_zone_called(zone_name) or self._chosen_zone) if zone_name else self._zone
            if zone is None:
                raise _unknown_zone(zone_name)
            return datetime.combine(moment, moment.time(), zone)
        return moment

    def _parse(self, text: str) -> datetime | None:
        if number := _NUMBER.fullmatch(text):
            digits, value = len(number[1]), float(text.replace(",", "."))
            if digits == 5:
                return SPREADSHEET_EPOCH + timedelta(seconds=round(value * 86_400))
            if digits in (9, 10, 13):
                return datetime.fromtimestamp(value / 1000 if digits == 13 else value, UTC)
            if digits not in (8, 14):
                return None
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._parse_loosely(text)

    def _parse_loosely(self, text: str) -> datetime | None:
        if found := _NUMERIC_DAY.search(text):
            day = self._read_day(found[0])
            rest = text.replace(found[0], " ").lstrip(". ")
            return datetime.combine(day, self._read_time(rest)) if day else None
        # dateutil fills in what is missing, so a whole date is one that ignores the default.
        one, other = (
            parser.parse(text, default=default, tzinfos=self._named_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        return one if one == other else None

    def _parse_time(self, text: str) -> time:
        return parser.parse(f"2000-01-01 {text}", tzinfos=self._named_zone).timetz()

    def _named_zone(self, name: str | None, offset: int | None) -> tzinfo:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        seasons = (datetime(date.today().year, month, 1) for month in (1, 7))
        if name and name not in map(self._zone.tzname, seasons):
            raise _unknown_zone(name)
        return self._zone


@lru_cache(256)
def _zone_called(name: str) -> tzinfo | None:
    keys = {key.rpartition("/")[2]: key for key in sorted(available_timezones())}
    keys |= {key: key for key in available_timezones()} | _ZONE_NAMES
    return next(
        (ZoneInfo(keys[known]) for known in keys if simplify(known) == simplify(name)), None
    )


def _unknown_zone(name: str) -> ValueError:
    return ValueError(f"{name!r} names no single time zone: pass --timezone Area/City.")


def _day_readings(text: str) -> dict[str, date]:
    """Reads a day's three numbers in each order that gives a valid date."""
    numbers = re.findall(r"\d+", text)
    readings = {}
    for order in DATE_ORDERS:
        parts = dict(zip(order, numbers, strict=True))
        year = "%Y" if len(parts["y"]) == 4 else "%y"
        with suppress(ValueError):
            day = datetime.strptime("{y} {m} {d}".format(**parts), f"{year} %m %d").date()
            # 31/12/24 was not ordered in 2031.
            if year == "%Y" or day.year <= date.today().year + 1:
                readings[order] = day
    return readings
