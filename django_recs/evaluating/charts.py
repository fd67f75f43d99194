"""Places the parts of a line chart, which the template ``chart.svg`` then draws."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from django.template import Context, Engine
from django.utils.formats import number_format

# The area between the axes, whose origin is at the bottom left.
PLOT_WIDTH, PLOT_HEIGHT = 444, 222
LEGEND_COLUMNS = 3
# Not the project's engine, as a shop with no pages may have none.
_TEMPLATES = Engine(dirs=[str(Path(__file__).parents[1] / "templates/admin/django_recs")])


@dataclass(frozen=True, kw_only=True)
class Series:
    """One line of a chart."""

    name: str
    values: Sequence[float]
    # Drawn grey and dashed, as what the others are measured against.
    is_baseline: bool = False


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A line chart with a legend, whose vertical axis starts at zero."""

    title: str
    x_title: str = ""
    # One for each value of a line.
    labels: Sequence[str]
    lines: Sequence[Series]
    format: Callable[[float], str] = lambda count: number_format(round(count), force_grouping=True)
    # The least distance between two ticks: 1 for counts.
    least_step: float = 1

    @property
    def height(self) -> int:
        return 300 + 20 * math.ceil(len(self.lines) / LEGEND_COLUMNS)

    def inline(self) -> str:
        return _render("chart.svg", chart=self)

    def y_labels(self) -> list[tuple[float, str]]:
        return [(self._y(tick), self.format(tick)) for tick in self._ticks]

    def x_labels(self) -> list[tuple[float, str]]:
        """The last label, and as many before it as fit, at about seven pixels a character."""
        room = PLOT_WIDTH // (7 * max(map(len, self.labels)) + 24)
        placed = [(self._x(index), label) for index, label in enumerate(self.labels)]
        return placed[:: -math.ceil(len(placed) / room)]

    def placed_lines(self) -> Iterator[tuple[Series, list[Any], tuple[int, int]]]:
        """Yields each line with its points, and the position of its name in the legend."""
        for number, line in enumerate(self.lines):
            points = [
                (self._x(index), self._y(value), f"{self.labels[index]}: {self.format(value)}")
                for index, value in enumerate(line.values)
            ]
            row, column = divmod(number, LEGEND_COLUMNS)
            yield line, points, (156 * column, 52 + 20 * row)

    @cached_property
    def _ticks(self) -> list[float]:
        """Round numbers from zero to at least the highest value."""
        highest = max((value for line in self.lines for value in line.values), default=0)
        rough = max(highest / 5, self.least_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        return [step * number for number in range(max(math.ceil(highest / step), 1) + 1)]

    def _x(self, index: int) -> float:
        return round(PLOT_WIDTH * index / max(len(self.labels) - 1, 1), 1)

    def _y(self, value: float) -> float:
        return round(-PLOT_HEIGHT * value / self._ticks[-1], 1)


def document(charts: Sequence[Chart]) -> str:
    """The charts side by side, as a file of their own."""
    return _render("chart_file.svg", charts=charts, height=max(chart.height for chart in charts))


def _render(name: str, **values: Any) -> str:
    # Positions must have a decimal point in every language.
    return _TEMPLATES.get_template(name).render(Context(values, use_l10n=False))
