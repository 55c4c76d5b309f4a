"""The page of a simulated life, which charts estimates and intervals against the truth, day by day.

Each chart is a data URL. Text that users wrote stays out of the charts, and is escaped in the page.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from horoball.offers.audience import resolve
from horoball_simulator.life.script import Script
from horoball_simulator.life.timeline import (
    LEAST_SCORED_SHARE,
    Day,
    FigureAndTruth,
    ReachScores,
    owed_minor,
    score_reach,
)
from horoball_simulator.pages import data_url, render_page

PAGE_FILE = "life.html"
SHOWN_AUDIENCES = 12
ESTIMATE_COLOUR = "#1f5fa8"
TRUTH_COLOUR = "#b4500f"
GUIDE_COLOUR = "#6b7280"
WIDE_INCHES = (11, 2.8)
SMALL_INCHES = (3.6, 2.1)
_SCORES = {"answered": "Given a figure", "median_error": "Median error", "coverage": "Intervals that hold"}


def render(script: Script, days: Sequence[Day], summary: Mapping[str, Any]) -> str:
    """Return the HTML page of the days that a script has lived."""
    audiences = [
        {
            "number": index + 1,
            "words": resolve(script.watched[index], script.schema).in_words,
            "chart": _counts_chart([day.answers[index] for day in days]),
        }
        for index in _spread_by_size(days[-1])
    ]
    return render_page(
        "life/report.html",
        {"figure": _figure, "percent": _percent},
        summary=summary,
        colours={"estimate": ESTIMATE_COLOUR, "truth": TRUTH_COLOUR},
        phones=_counts_chart([day.phones for day in days], wide=True),
        watched=len(script.watched),
        least_share=LEAST_SCORED_SHARE,
        scores=_scores_chart([score_reach(day) for day in days]) if script.watched else None,
        audiences=audiences,
        campaigns=[_campaign(script, days, index) for index in days[-1].campaigns],
    )


def _spread_by_size(day: Day) -> list[int]:
    """Choose watched audiences at even steps from the largest to the smallest, by the truth alone."""
    ranked = np.argsort([-answer.truth for answer in day.answers], kind="stable")
    places = np.linspace(0, len(ranked) - 1, min(SHOWN_AUDIENCES, len(ranked))).round().astype(int)
    return list(ranked[places].tolist())


def _campaign(script: Script, days: Sequence[Day], index: int) -> dict[str, Any]:
    planned = script.campaigns[index]
    settled_day = next(
        (day.number for day in days[planned.start_day :] if day.campaigns[index].settled), None
    )
    lived = [day.campaigns[index] for day in days[planned.start_day : (settled_day or len(days)) + 1]]
    return {
        "planned": planned,
        "words": resolve(planned.audience, script.schema).in_words,
        "settled_day": settled_day,
        "billed_minor": lived[-1].billed_minor,
        "owed_minor": owed_minor(planned, lived[-1].accepted.truth),
        "charts": {
            "Reached": _counts_chart([day.reached for day in lived], first_day=planned.start_day),
            "Accepted": _counts_chart([day.accepted for day in lived], first_day=planned.start_day),
        },
    }


def _counts_chart(counts: Sequence[FigureAndTruth], *, first_day: int = 0, wide: bool = False) -> str:
    canvas = Figure(figsize=WIDE_INCHES if wide else SMALL_INCHES, layout="constrained")
    chart = canvas.subplots()
    days = first_day + np.arange(len(counts))
    truths = [truth for _, truth in counts]
    rows = [(figure.estimate, figure.low, figure.high) if figure else (np.nan,) * 3 for figure, _ in counts]
    estimates, lows, highs = np.array(rows, float).T
    edges = np.append(days, days[-1] + 1) - 0.5  # As steps, a figure that stands for one day still shows.
    if not np.isnan(estimates).all():
        chart.stairs(highs, edges, baseline=lows, fill=True, color=ESTIMATE_COLOUR, alpha=0.18, linewidth=0)
        chart.stairs(estimates, edges, baseline=None, color=ESTIMATE_COLOUR, linewidth=1.5)
    chart.plot(days, truths, color=TRUTH_COLOUR, linestyle="--", linewidth=1.5)
    chart.set_ylim(0, 1.08 * np.nanmax([*highs, *truths, 1]))
    chart.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    chart.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _day_axis(chart, days[0], days[-1])
    return data_url(canvas)


def _scores_chart(scores: Sequence[ReachScores | None]) -> str:
    canvas = Figure(figsize=WIDE_INCHES, layout="constrained")
    for chart, (name, title) in zip(canvas.subplots(1, len(_SCORES)), _SCORES.items(), strict=True):
        values = np.array([score and getattr(score, name) for score in scores], float)
        chart.plot(values, ".-", color=ESTIMATE_COLOUR, markersize=3, linewidth=1.5, clip_on=False)
        chart.set_title(title, fontsize="medium")
        chart.set_ylim(0, 1.1 * np.nanmax([*values, 0.1]) if name == "median_error" else 1.04)
        chart.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        chart.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        if name == "coverage":
            chart.axhline(0.95, color=GUIDE_COLOUR, linestyle=":", linewidth=1)
        _day_axis(chart, 0, len(scores) - 1)
    return data_url(canvas)


def _day_axis(chart: Axes, first: int, last: int) -> None:
    chart.set(xlabel="day", xlim=(first - 0.5, last + 0.5))
    chart.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def _figure(value: float | None, digits: int = 0) -> str:
    return "n/a" if value is None else f"{value:,.{digits}f}"


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.0%}"
