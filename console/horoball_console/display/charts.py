"""The geometry of charts.

Positions are percentages of the plot, so a chart fits any width and its text stays legible.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_LABELS = 4
MOST_TICKS = 4


class ChartPoint(NamedTuple):
    """An estimate with its interval at one time, to be charted.

    For an exact count, all three values are the same.
    """

    at: float
    label: str
    estimate: float
    low: float
    high: float
    too_few_to_tell: bool = False
    """True if noise dominates the estimate, so that only its interval is drawn."""


class Mark(NamedTuple):
    """The position of one estimate and its interval on a chart, in percent of the plot."""

    x: float
    y: float
    low: float
    high: float
    point: ChartPoint


@dataclass(frozen=True)
class Chart:
    """A line chart that is laid out: its marks, the ticks of its scale, and the labels of its time axis."""

    marks: list[Mark]
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    write: Callable[[float], str]

    @property
    def has_ranges(self) -> bool:
        """True if any of a chart's points is an estimate, and not an exact count."""
        return any(mark.point.low != mark.point.high for mark in self.marks)

    @property
    def line(self) -> str:
        """The SVG path through a chart's estimates, which is broken wherever an estimate is withheld."""
        steps = []
        pen = "M"
        for mark in self.marks:
            if mark.point.too_few_to_tell:
                pen = "M"
            else:
                steps.append(f"{pen}{mark.x} {mark.y}")
                pen = "L"
        return "".join(steps)

    @property
    def band(self) -> str:
        """The corners of the SVG polygon that shades a chart's intervals."""
        upper = [f"{mark.x},{mark.high}" for mark in self.marks]
        lower = [f"{mark.x},{mark.low}" for mark in reversed(self.marks)]
        return " ".join(upper + lower)


def chart(points: Sequence[ChartPoint], write: Callable[[float], str] = "{:,.0f}".format) -> Chart:
    """Lay out a chart of one or more points, which are in order of time.

    Its scale holds zero and every interval.
    """
    ticks = round_ticks(min(0, *(point.low for point in points)), max(0, *(point.high for point in points)))
    first = points[0].at
    span = points[-1].at - first

    def y(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    def x(at: float) -> float:
        return round(8 + 84 * (at - first) / span, 2) if span else 50

    marks = [Mark(x(point.at), y(point.estimate), y(point.low), y(point.high), point) for point in points]
    labels: list[tuple[float, str]] = []
    for mark in marks:
        if not labels or mark.x - labels[-1][0] >= 84 / (MOST_LABELS - 0.5):
            labels.append((mark.x, mark.point.label))
    return Chart(marks, [(y(tick), write(tick)) for tick in ticks], labels, write)


def round_ticks(low: float, high: float) -> list[float]:
    """Return evenly spaced whole numbers, 1, 2 or 5 times a power of ten apart, that span the range."""
    rough = max((high - low) / MOST_TICKS, 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [step * count for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def interval_bar(figure: Any, low: float, high: float) -> dict[str, float]:
    """Place a figure's estimate and interval, and zero, on a bar that runs from `low` to `high`."""
    values = {"estimate": figure.estimate, "low": figure.low, "high": figure.high, "zero": 0}
    places = {name: 100 * (value - low) / ((high - low) or 1) for name, value in values.items()}
    return {name: round(min(max(place, 0), 100), 2) for name, place in places.items()}
