"""Reads the generated shop's catalogue from catalogue.toml."""

import math
import tomllib
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from demo_shop.sources.rows import ProductRow

CATALOGUE_FILE = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True, kw_only=True)
class Kind:
    key: str
    variants: tuple[ProductRow, ...]
    goes_with: tuple[str, ...]
    every_days: int | None
    peak_month: int | None
    seasonality: float

    def demand(self, month: int) -> float:
        """How much the season multiplies sales."""
        if self.peak_month is None:
            return 1.0
        closeness = math.cos((month - self.peak_month) / 12 * math.tau)
        return math.exp(self.seasonality * (closeness - 1) + 1)


@dataclass(frozen=True, kw_only=True)
class Department:
    name: str
    drawing: str
    taste: str
    kinds: tuple[Kind, ...]


def read_catalogue() -> list[Department]:
    catalogue = tomllib.loads(CATALOGUE_FILE.read_text(encoding="utf-8"))
    return [
        Department(
            name=category["name"],
            drawing=category["drawing"],
            taste=category["taste"],
            kinds=tuple(
                _kind(key, entry, category["name"]) for key, entry in category["kinds"].items()
            ),
        )
        for category in catalogue["categories"]
    ]


def _kind(key: str, entry: dict[str, Any], category: str) -> Kind:
    colours_by_title = entry.get("variants") or {
        f"{entry['name']}, {colour.title()}": colour for colour in entry["colours"]
    }
    return Kind(
        key=key,
        variants=tuple(
            ProductRow(
                sku=f"{key}-{colour}".upper(),
                title=title,
                category=category,
                price=Decimal(str(entry["price"])),
                description=entry["description"],
                drawing=entry.get("drawing", key),
                colour=colour,
            )
            for title, colour in colours_by_title.items()
        ),
        goes_with=tuple(entry.get("goes_with", ())),
        every_days=entry.get("every_days"),
        peak_month=entry.get("peak_month"),
        seasonality=entry.get("seasonality", 1.2),
    )
