"""Reads a CSV file, which may be zipped or gzipped, as a header and rows of cells."""

import codecs
import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, Literal, TextIO

from django_recs.importing.cell_values import JOINT
from django_recs.importing.column_roles import Columns
from django_recs.importing.read_options import ImportRefused, ReadOptions

DELIMITERS = ",;\t|"
HEADER_LINES = 50
HEADER_CHARACTERS = 65_536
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

    def rows(self, *roles: str) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Yields each row's line number, with its cells for two or more roles.

        A role with no column gets "", and one with several gets their cells joined by ``JOINT``.
        """
        positions = [self.columns.at(role) or [-1] for role in roles]
        several = [found for found in positions if len(found) > 1]
        width = len(self.columns.header)
        pick = itemgetter(
            *(width + several.index(found) if found in several else found[0] for found in positions)
        )
        for line, cells in self.item_rows():
            for found in several:
                cells.append(JOINT.join(cells[at] for at in found))
            cells.append("")
            yield line, pick(cells)

    def cells(self, *roles: str) -> Iterator[str]:
        """Yields every cell in the columns of these roles."""
        positions = self.columns.at(*roles)
        return (cells[at] for _, cells in self.item_rows() for at in positions)

    def item_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields the line number and the cells of each item, as ``columns.header`` names them."""
        header, width, last, is_ragged = self._header, len(self._header), "", False
        with _open_text(self.path, self._encoding) as (text, raw):
            lines = (last := each for each in islice(text, self._header_line, None))
            reader = _split(lines, delimiter=self._delimiter, quoting=self._quoting, strict=True)
            line = self._header_line + 1
            try:
                for cells in reader:
                    if len(cells) != width and any(cells):
                        # Some programs leave out empty cells at the end, but then in many rows.
                        self._check_width(cells, line, may_be_short=is_ragged or last[-1] in "\r\n")
                        is_ragged |= len(cells) < width
                        cells = (cells + [""] * width)[:width]
                    if any(cells) and cells != header:
                        for item in self.columns.split(cells, line):
                            yield line, item
                    line = self._header_line + reader.line_num + 1
                    if not line % 1024:
                        self.progress = raw.tell() / self.path.stat().st_size
            except csv.Error as error:
                advice = "Check its quotation marks, and that the file is not cut off."
                raise ImportRefused(f"Line {line}: {error}. {advice}") from error

    def _check_width(self, cells: list[str], line: int, *, may_be_short: bool) -> None:
        width = len(self._header)
        is_footnote = len(cells) == 1 and " " in cells[0].strip()
        if len(cells) < width and not (may_be_short or is_footnote):
            raise ImportRefused(f"Line {line} ends after {len(cells)} of {width} cells. {_CUT_OFF}")
        if "".join(cells[width:]).strip():
            raise ImportRefused(
                f"Line {line} has {len(cells)} cells and the header {width}. "
                f"A value that holds {self._delimiter!r} needs quotation marks."
            )


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[tuple[TextIO, BinaryIO]]:
    """Yields the file's text, and the bytes on disk that it is read from."""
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
            yield text, raw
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
    # A zip with a password, or with an unusual compression, raises RuntimeError.
    except (OSError, RuntimeError) as error:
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
    return archive.open(tables[0])
