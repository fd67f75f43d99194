"""Reads a CSV file, which may be zipped or gzipped, as a header and rows of cells."""

import codecs
import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, Literal, TextIO

from django_recs.importing.column_roles import Columns, Splitter, check_overlooked
from django_recs.importing.read_options import ImportRefused, ReadOptions

DELIMITERS = ",;\t|"
HEADER_LINES = 50
HEADER_CHARACTERS = 65_536
SAMPLE_ROWS = 1000
_split = partial(csv.reader, skipinitialspace=True)

_CUT_OFF = "The file seems to be cut off: download or export it again."
_OTHER_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers", ".pdf", ".json", ".xml", ".html"}


class CsvFile:
    """An export's cells. Each call of ``rows`` reads afresh, so one pass can run ahead."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self._encoding = path, options.encoding
        self.progress = 0.0
        with _open_text(path, self._encoding) as (text, _):
            head = io.StringIO(text.read(HEADER_CHARACTERS), newline="")
        candidates = [
            (number, line, delimiter, next(_split([line], delimiter=delimiter)))
            for number, line in enumerate(islice(head, HEADER_LINES), 1)
            for delimiter in DELIMITERS
            if line.strip() and (delimiter in line or delimiter == ",")
        ]
        if not candidates:
            raise ImportRefused(f"{path.name} is empty.")
        # A title may stand above the header, which is the line that names most roles.
        self._header_line, line, self._delimiter, self._header = max(
            candidates, key=lambda found: (len(Columns(found[3], options).positions), len(found[3]))
        )
        self.columns = Columns(self._header, options)
        self.columns.check()
        bare = self.columns.layout.bare_quotes and self._delimiter == "\t" and '"' not in line
        self._quoting: Literal[0, 3] = csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL
        check_overlooked(self.columns, self._sample(), options)

    def rows(self, *roles: str) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Yields each row's line number, with its cells for two or more roles.

        A role with no column gets "", and one with several gets their cells as lines of a text.
        """
        positions = [self.columns.positions.get(role, [-1]) for role in roles]
        several = [found for found in positions if len(found) > 1]
        width = len(self.columns.header)
        pick = itemgetter(
            *(width + several.index(found) if found in several else found[0] for found in positions)
        )
        for line, cells in self._item_rows():
            for found in several:
                cells.append("\n".join(cells[at] for at in found if cells[at]))
            cells.append("")
            yield line, pick(cells)

    def _sample(self) -> list[list[str]]:
        """Returns the file's first rows."""
        rows: list[list[str]] = []
        # A bad row is reported when the file is read, not when it is opened.
        with suppress(ImportRefused):
            rows.extend(cells for _, cells in islice(self._item_rows(), SAMPLE_ROWS))
        return rows

    def _item_rows(self) -> Iterator[tuple[int, list[str]]]:
        rows = self._file_rows()
        for splitter in self.columns.splitters:
            rows = _split_each(rows, splitter)
        return rows

    def _file_rows(self) -> Iterator[tuple[int, list[str]]]:
        header, width = self._header, len(self._header)
        is_ragged = False
        with _open_text(self.path, self._encoding) as (text, share_read):
            lines = islice(text, self._header_line, None)
            reader = _split(lines, delimiter=self._delimiter, quoting=self._quoting, strict=True)
            line = self._header_line + 1
            try:
                for cells in reader:
                    if len(cells) != width:
                        # Some programs leave out empty cells at the end, but then in many rows.
                        if not is_ragged and len(cells) < width and any(cells):
                            self._check_finished(cells, self._header_line + reader.line_num)
                            is_ragged = True
                        cells = self._pad_or_trim(cells, line)
                    if any(cells) and cells != header:
                        yield line, cells
                    line = self._header_line + reader.line_num + 1
                    if not line % 1024:
                        self.progress = share_read()
            except csv.Error as error:
                raise ImportRefused(
                    f"Line {line}: {error}. Check its quotation marks, and that the file "
                    "is not cut off."
                ) from error

    def _check_finished(self, cells: list[str], line: int) -> None:
        """Refuses a short row that has no line ending, unless it is a footnote."""
        with _open_text(self.path, self._encoding) as (text, _):
            ending = next(islice(text, line - 1, None))[-1]
        is_footnote = len(cells) == 1 and " " in cells[0].strip()
        if ending not in "\r\n" and not is_footnote:
            raise ImportRefused(
                f"Line {line} ends after {len(cells)} of {len(self._header)} cells. {_CUT_OFF}"
            )

    def _pad_or_trim(self, cells: list[str], line: int) -> list[str]:
        width = len(self._header)
        if "".join(cells[width:]).strip():
            raise ImportRefused(
                f"Line {line} has {len(cells)} cells and the header {width}. "
                f"A value that holds {self._delimiter!r} needs quotation marks."
            )
        return (cells + [""] * width)[:width]


def _split_each(
    rows: Iterator[tuple[int, list[str]]], splitter: Splitter
) -> Iterator[tuple[int, list[str]]]:
    for line, cells in rows:
        try:
            for item in splitter(cells):
                yield line, item
        except ValueError as error:
            raise ImportRefused(f"Line {line}: {error}") from error


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[tuple[TextIO, Callable[[], float]]]:
    """Yields the file's text, and a function that tells which share of it has been read."""
    if not path.is_file():
        raise ImportRefused(f"There is no file {path}.")
    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise ImportRefused(f"{path.name} is not a CSV file: save it as CSV UTF-8.")
    try:
        # This codec drops a byte-order mark, if there is one.
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with (
            path.open("rb") as raw,
            io.TextIOWrapper(_unpack(path, raw), codec, newline="") as text,
        ):
            yield text, lambda: raw.tell() / path.stat().st_size
    except LookupError as error:
        raise ImportRefused(f"--encoding: {error}.") from error
    except UnicodeError as error:
        if "unexpected end" in str(error):
            raise ImportRefused(f"{path.name} ends within a letter. {_CUT_OFF}") from error
        raise ImportRefused(
            f"{path.name} is not {encoding.upper()} text. If it is a CSV file, name its encoding, "
            "such as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text). "
            "If it is compressed, its name must end in .zip or .gz."
        ) from error
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise ImportRefused(f"{path.name} cannot be read. {_CUT_OFF}") from error
    except OSError as error:
        raise ImportRefused(f"{path.name} cannot be read: {error}") from error


def _unpack(path: Path, raw: BinaryIO) -> Any:
    """Returns the CSV file's bytes as a stream. The name tells whether they are compressed."""
    if path.suffix.lower() == ".gz":
        return gzip.open(raw)
    if path.suffix.lower() != ".zip":
        return raw
    archive = zipfile.ZipFile(raw)
    # macOS adds a hidden twin of each file. Amazon's reports end in .txt, but so do notes.
    names = [name for name in archive.namelist() if not Path(name).name.startswith(".")]
    tables = [name for name in names if name.lower().endswith((".csv", ".tsv"))]
    tables = tables or [name for name in names if name.lower().endswith(".txt")]
    if len(tables) != 1:
        raise ImportRefused(
            f"{path.name} holds {len(tables)} CSV files ({', '.join((tables or names)[:5])}): "
            "unpack it, and name one CSV file at a time."
        )
    try:
        return archive.open(tables[0])
    except RuntimeError as error:
        raise ImportRefused(
            f"{path.name} has a password or an unusual compression: unpack it first."
        ) from error
