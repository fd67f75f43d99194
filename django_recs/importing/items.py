"""Some exports put a whole order in one row. These turn such a row into a row for each item."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from django_recs.importing.values import is_blank

# Takes a row, and yields it once for each item, with that item's cells added at the end.
Splitter: TypeAlias = Callable[[list[str]], Iterator[list[str]]]

# As in "SKU #2", "Product Item 2 SKU" and "line_item_2".
_ITEM_NUMBER = re.compile(r"(?i)(?:#|(?<=item)[ _])(\d+)(?![^\W_])")
_KEYS = ("sku", "product_id", "name", "quantity", "total", "refunded_qty")
_NEXT_ITEM = re.compile(r"(?<!\\);\s*(?=(?:id|name):)")
_PAIR = re.compile(r"(?:^|\|)\s*(\w+):((?:\\.|[^|])*)")


def looks_packed(text: str) -> bool:
    return len(set(_KEYS).intersection(key for key, _ in _PAIR.findall(text))) > 1


def unnumbered(name: str) -> str:
    return " ".join(_ITEM_NUMBER.sub("", name).split()) if _ITEM_NUMBER.search(name) else name


def split_numbered(header: Sequence[str]) -> tuple[list[str], Splitter]:
    """For a set of columns for each item. Returns the added cells' headers too."""
    items: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for position, name in enumerate(header):
        if number := _ITEM_NUMBER.search(name):
            items[number[1]][unnumbered(name)] = position
    added = list(dict.fromkeys(name for item in items.values() for name in item))

    def split(row: list[str]) -> Iterator[list[str]]:
        for item in items.values():
            cells = [row[item[name]] if name in item else "" for name in added]
            if any(cells):
                yield row + cells

    return added, split


def split_packed(position: int, pattern: str | None) -> tuple[list[str], Splitter]:
    """For items that share one cell. Returns the added cells' headers too."""
    keys = list(re.compile(pattern).groupindex) if pattern else _KEYS

    def split(row: list[str]) -> Iterator[list[str]]:
        text = row[position].strip()
        for item in [{}] if is_blank(text) else _items(text, pattern):
            yield row + ["" if item.get(key) is None else str(item[key]) for key in keys]

    return [f"item_{key}" for key in keys], split


def _items(text: str, pattern: str | None) -> list[dict[str, Any]]:
    items: Any
    if pattern:
        items = [found.groupdict() for found in re.finditer(pattern, text)]
    elif text.startswith("["):
        try:
            items = json.loads(text) or [{"name": ""}]
        except (ValueError, RecursionError):
            items = []
    else:
        items = [
            # Backwards, so that the item's own name wins over a later option of that name.
            {key: re.sub(r"\\(.)", r"\1", value) for key, value in reversed(_PAIR.findall(part))}
            for part in _NEXT_ITEM.split(text)
        ]
    if not items or not all(isinstance(item, dict) and item.keys() & _KEYS for item in items):
        raise ValueError(f"{text[:80]!r} cannot be read as an order's items.")
    return list(items)
