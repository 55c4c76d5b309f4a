"""A life as a page: estimates and intervals against the truth, day by day."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from horoball.offers.audience import resolve
from horoball_simulator.life import charts
from horoball_simulator.life.scores import LEAST_SCORED_SHARE, owed_minor, score_reach
from horoball_simulator.life.script import Script
from horoball_simulator.life.timeline import Day
from horoball_simulator.pages import render_page

PAGE_FILE = "life.html"
SHOWN_AUDIENCES = 12


def render(script: Script, days: Sequence[Day], summary: Mapping[str, Any]) -> str:
    audiences = [
        {
            "number": index + 1,
            "words": resolve(script.watched[index], script.schema).in_words,
            "chart": charts.readings_chart([day.answers[index] for day in days]),
        }
        for index in _spread_by_size(days[-1])
    ]
    return render_page(
        "life/report.html",
        {"figure": _figure, "percent": _percent},
        summary=summary,
        colours={"estimate": charts.ESTIMATE_COLOUR, "truth": charts.TRUTH_COLOUR},
        phones=charts.readings_chart([day.phones for day in days], wide=True),
        watched=len(script.watched),
        least_share=LEAST_SCORED_SHARE,
        scores=charts.scores_chart([score_reach(day) for day in days]) if script.watched else None,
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
            "Reached": charts.readings_chart([one.reached for one in lived], first_day=planned.start_day),
            "Accepted": charts.readings_chart([one.accepted for one in lived], first_day=planned.start_day),
        },
    }


def _figure(value: float | None, digits: int = 0) -> str:
    return "n/a" if value is None else f"{value:,.{digits}f}"


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.0%}"
