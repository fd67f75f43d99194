"""Line charts as SVG, for a page or a file. Text takes the page's colour, light or dark."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from django.utils.formats import number_format
from django.utils.safestring import SafeString

WIDTH, HEIGHT = 520, 300
LEFT, RIGHT, TOP, BOTTOM = 52, 24, 34, 44
LEGEND_COLUMNS, LEGEND_ROW = 3, 20
# Each has a contrast of 3:1 on white and on the admin's dark background.
COLOURS = ("#2b8cc4", "#d9730d", "#2e9e6b", "#b565c9", "#d6556d", "#9a8c1f")
BASELINE_COLOUR = "#888888"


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
        return HEIGHT + LEGEND_ROW * math.ceil(len(self.lines) / LEGEND_COLUMNS)

    def inline(self) -> SafeString:
        return SafeString(tostring(self.element(), encoding="unicode"))

    def element(self) -> Element:
        size = {"viewBox": f"0 0 {WIDTH} {self.height}", "font-size": "12", "fill": "currentColor"}
        svg = Element("svg", {**size, "role": "img", "aria-label": self.title})
        _add(svg, "text", self.title, x=0, y=16, font_size=14, font_weight="bold")
        highest = max((value for line in self.lines for value in line.values), default=0)
        ticks = _ticks(highest, self.least_step)
        self._draw_axes(svg, ticks)
        colours = iter(COLOURS)
        for number, line in enumerate(self.lines):
            colour = BASELINE_COLOUR if line.is_baseline else next(colours)
            self._draw_line(svg, line, colour, number, ticks[-1])
        return svg

    def _draw_axes(self, svg: Element, ticks: list[float]) -> None:
        for tick in ticks:
            y = _y(tick, ticks[-1])
            grid = {"stroke": "currentColor", "opacity": 0.15 if tick else 0.5}
            _add(svg, "line", x1=LEFT, x2=WIDTH - RIGHT, y1=y, y2=y, **grid)
            _add(svg, "text", self.format(tick), x=LEFT - 8, y=y + 4, text_anchor="end")
        y = HEIGHT - BOTTOM + 17
        # How many labels fit side by side, at about seven pixels a character.
        room = (WIDTH - LEFT - RIGHT) // (7 * max(map(len, self.labels)) + 24)
        for index in range(len(self.labels) - 1, -1, -math.ceil(len(self.labels) / room)):
            _add(svg, "text", self.labels[index], x=self._x(index), y=y, text_anchor="middle")
        middle = (LEFT + WIDTH - RIGHT) / 2
        _add(svg, "text", self.x_title, x=middle, y=y + 18, text_anchor="middle")

    def _draw_line(self, svg: Element, line: Series, colour: str, number: int, top: float) -> None:
        pen = {"stroke": colour, "stroke_width": 2, "fill": "none"}
        if line.is_baseline:
            pen["stroke_dasharray"] = "5 4"
        points = [(self._x(index), _y(value, top)) for index, value in enumerate(line.values)]
        _add(svg, "polyline", points=" ".join(f"{x},{y}" for x, y in points), **pen)
        for (x, y), label, value in zip(points, self.labels, line.values, strict=True):
            dot = _add(svg, "circle", cx=x, cy=y, r=2.5 if len(points) <= 31 else 1, fill=colour)
            _add(dot, "title", f"{line.name}, {label}: {self.format(value)}")
        row, column = divmod(number, LEGEND_COLUMNS)
        x = LEFT + column * (WIDTH - LEFT) // LEGEND_COLUMNS
        y = HEIGHT + 8 + row * LEGEND_ROW
        _add(svg, "line", x1=x, x2=x + 22, y1=y, y2=y, **pen)
        _add(svg, "text", line.name, x=x + 28, y=y + 4)

    def _x(self, index: int) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * index / max(len(self.labels) - 1, 1), 1)


def document(charts: Sequence[Chart]) -> str:
    """The charts side by side, as a file of their own."""
    margin = 16
    width = len(charts) * (WIDTH + margin) + margin
    height = max(chart.height for chart in charts) + 2 * margin
    style = {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "color": "#222"}
    svg = Element("svg", style, width=str(width), height=str(height))
    _add(svg, "rect", width=width, height=height, fill="white")
    for number, chart in enumerate(charts):
        x = margin + number * (WIDTH + margin)
        element = chart.element()
        element.attrib.update(x=str(x), y=str(margin), width=str(WIDTH), height=str(chart.height))
        svg.append(element)
    return tostring(svg, encoding="unicode")


def _y(value: float, top: float) -> float:
    return round(HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * value / top, 1)


def _ticks(highest: float, least_step: float) -> list[float]:
    """Round numbers from zero to at least ``highest``."""
    rough = max(highest / 5, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * number for number in range(max(math.ceil(highest / step), 1) + 1)]


def _add(parent: Element, tag: str, text: str | None = None, /, **attributes: Any) -> Element:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, named)
    element.text = text
    return element
