"""The geometry of charts. Places are in percent of the plot, so a chart fits any width and its text stays legible."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

MOST_LABELS = 4
MOST_TICKS = 4


class Point(NamedTuple):
    """An estimate and its interval. For an exact count all three are the same."""

    at: float
    label: str
    estimate: float
    low: float
    high: float
    too_few_to_tell: bool = False
    """Only the interval is drawn."""


class Mark(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    point: Point


@dataclass(frozen=True)
class Chart:
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    write: Callable[[float], str]

    @property
    def line(self) -> str:
        """A path through the estimates, broken where one is withheld."""
        before = [True, *(mark.point.too_few_to_tell for mark in self.marks)]
        steps = zip(self.marks, before, strict=False)
        return "".join(f"{'M' if gap else 'L'}{m.x} {m.y}" for m, gap in steps if not m.point.too_few_to_tell)

    @property
    def band(self) -> str:
        edge = [(mark.x, mark.high) for mark in self.marks] + [(m.x, m.low) for m in reversed(self.marks)]
        return " ".join(f"{x},{y}" for x, y in edge)


def chart(points: Sequence[Point], write: Callable[[float], str] = "{:,.0f}".format) -> Chart:
    """Lay out at least one point, in order of time. The scale holds zero and every interval."""
    ticks = round_ticks(min(0, *(one.low for one in points)), max(0, *(one.high for one in points)))
    first, span = points[0].at, points[-1].at - points[0].at

    def y(value: float) -> float:
        return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 2)

    def x(at: float) -> float:
        return round(8 + 84 * (at - first) / span, 2) if span else 50

    marks = [Mark(x(one.at), y(one.estimate), y(one.low), y(one.high), one) for one in points]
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
