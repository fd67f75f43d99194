"""A delimited file as a header and rows of cells."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from django_recs.importing import layouts
from django_recs.importing.options import ImportRefused, ReadOptions

DELIMITERS = ",;\t|"
HEADER_LINES = 50
HEADER_CHARACTERS = 65_536
WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}
_split = partial(csv.reader, skipinitialspace=True)


class CsvFile:
    """An export's cells. Each call of ``rows`` reads afresh, so one pass can run ahead."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        if not path.is_file():
            raise ImportRefused(f"There is no file {path}.")
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise ImportRefused(f"{path.name} is a workbook: save it as CSV UTF-8.")
        self.path, self._encoding = path, options.encoding
        self.progress = 0.0
        with self._open() as (text, _):
            head = io.StringIO(text.read(HEADER_CHARACTERS), newline="")
        candidates = [
            (number, delimiter, next(_split([line], delimiter=delimiter)))
            for number, line in enumerate(islice(head, HEADER_LINES), 1)
            for delimiter in DELIMITERS
            if line.strip()
        ]
        if not candidates:
            raise ImportRefused(f"{path.name} is empty.")
        # A title may stand above the header, which is the line that names most roles.
        self._header_line, self._delimiter, self.header = max(
            candidates,
            key=lambda found: (len(layouts.match(found[2], options.columns)[1]), len(found[2])),
        )
        self.layout, self.positions = layouts.match(self.header, options.columns)
        layouts.check(self.header, self.positions, options.columns)

    def describe(self) -> str:
        return ", ".join(
            f"{role} = {self.header[at].strip()}" for role, at in self.positions.items()
        )

    def rows(self, *roles: str) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Line numbers with the cells of two or more roles; "" for a role with no column."""
        width = len(self.header)
        pick = itemgetter(*(self.positions.get(role, -1) for role in roles))
        size = self.path.stat().st_size
        with self._open() as (text, raw):
            lines = islice(text, self._header_line, None)
            reader = _split(lines, delimiter=self._delimiter, strict=True)
            line = self._header_line + 1
            try:
                for cells in reader:
                    if len(cells) != width:
                        cells = self._fit(cells, line)
                    if any(cells) and cells != self.header:
                        cells.append("")
                        yield line, pick(cells)
                    line = self._header_line + reader.line_num + 1
                    if not line % 1024:
                        self.progress = raw.tell() / size
            except csv.Error as error:
                raise ImportRefused(f"Line {line}: {error}. Check its quotation marks.") from error

    def _fit(self, cells: list[str], line: int) -> list[str]:
        width = len(self.header)
        if "".join(cells[width:]).strip():
            raise ImportRefused(
                f"Line {line} has {len(cells)} cells and the header {width}. "
                f"A value that holds {self._delimiter!r} needs quotation marks."
            )
        return (cells + [""] * width)[:width]

    @contextmanager
    def _open(self) -> Iterator[tuple[TextIO, io.BufferedReader]]:
        try:
            is_utf8 = codecs.lookup(self._encoding).name == "utf-8"
        except LookupError as error:
            raise ImportRefused(f"--encoding: {error}.") from error
        try:
            with self.path.open("rb") as raw:
                data = gzip.GzipFile(fileobj=raw) if self.path.suffix.lower() == ".gz" else raw
                encoding = "utf-8-sig" if is_utf8 else self._encoding
                with io.TextIOWrapper(data, encoding, newline="") as text:
                    yield text, raw
        except UnicodeError as error:
            raise ImportRefused(
                f"{self.path.name} is not {self._encoding.upper()} text. Name its encoding, such "
                "as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text)."
            ) from error
        except (OSError, EOFError, zlib.error) as error:
            raise ImportRefused(f"{self.path.name} cannot be read: {error}") from error
