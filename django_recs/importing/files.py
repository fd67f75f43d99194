"""Opens an export as text, whether it is plain, gzipped or zipped."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

from django_recs.importing.options import ImportRefused

CUT_OFF = "The file seems to be cut off: download or export it again."

_WORKBOOK = "a workbook: save it as CSV UTF-8"
_WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}
# These members show that a zip is an office document.
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "content.xml", "Index/Document.iwa"}
# What other files begin with.
_OTHER_FORMATS = {
    rb"%PDF": "a PDF: export the orders as CSV",
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "an image: export the orders as CSV",
    rb"Rar!|7z\xbc\xaf|BZh\d|\xfd7zXZ|PK\x03\x04|\x1f\x8b|.{257}ustar": "an archive: unpack it",
    rb"SQLite format|PAR1": "a database file: export the orders as CSV",
    rb"{\\rtf": "a text document: export the orders as CSV",
    rb"(\xef\xbb\xbf)?\s*<[?!a-zA-Z]": "XML or a web page: export the orders as CSV",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?{\s*"': "JSON: export the orders as CSV",
}


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[tuple[TextIO, Callable[[], float]]]:
    """The text, and a function that tells which share of the file has been read."""
    if not path.is_file():
        raise ImportRefused(f"There is no file {path}.")
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise ImportRefused(f"{path.name} is {_WORKBOOK}.")
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            data = stack.enter_context(_unpacked(path, raw))
            for start, what in _OTHER_FORMATS.items():
                if re.match(start, data.peek(512), re.DOTALL):
                    raise ImportRefused(f"{path.name} {'is' if data is raw else 'holds'} {what}.")
            text = stack.enter_context(io.TextIOWrapper(data, codec, newline=""))
            yield text, lambda: raw.tell() / path.stat().st_size
    except LookupError as error:
        raise ImportRefused(f"--encoding: {error}.") from error
    except UnicodeError as error:
        if "unexpected end" in str(error):
            raise ImportRefused(f"{path.name} ends in the middle of a letter. {CUT_OFF}") from error
        raise ImportRefused(
            f"{path.name} is not {encoding.upper()} text. Name its encoding, such "
            "as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text)."
        ) from error
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise ImportRefused(f"{path.name} cannot be read. {CUT_OFF}") from error
    except OSError as error:
        raise ImportRefused(f"{path.name} cannot be read: {error}") from error


def _unpacked(path: Path, raw: io.BufferedReader) -> Any:
    start = raw.peek(4)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=raw)
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return raw
    archive = zipfile.ZipFile(raw)
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        raise ImportRefused(f"{path.name} is {_WORKBOOK}.")
    # macOS adds a hidden twin of each file.
    names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]
    files = [name for name in names if not name.endswith("/")]
    files = [name for name in files if name.lower().endswith((".csv", ".tsv"))] or files
    if len(files) != 1:
        raise ImportRefused(
            f"{path.name} is a zip of {len(files)} files ({', '.join(files[:5])}): "
            "unpack it, and name one CSV file at a time."
        )
    if PurePosixPath(files[0]).suffix.lower() in _WORKBOOK_SUFFIXES:
        raise ImportRefused(f"{path.name} holds {_WORKBOOK}.")
    try:
        return archive.open(files[0])
    except RuntimeError as error:
        raise ImportRefused(
            f"{path.name} has a password or an unusual compression: unpack it first."
        ) from error
