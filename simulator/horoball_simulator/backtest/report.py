"""The page on which a marketer reads a trial's findings."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from horoball.clock import DAY_SECONDS
from horoball.model.buyers import HORIZON_DAYS
from horoball_simulator.backtest.buyers import TOP_SHARE, top_count
from horoball_simulator.backtest.trial import Findings
from horoball_simulator.evaluation.reach import ComparedReach
from horoball_simulator.pages import render_page

PAGE_FILE = "report.html"
CATEGORIES_SHOWN = 10
LEVEL_SHARE = 0.03
"""How far apart two lifts may be, as a share of counting's, and still be called level."""
FEW_CUSTOMERS = 1_000
"""Below this many phones, a category's lift rests on under 50 customers, and the verdict says that it may be chance."""


class CategoryResult(NamedTuple):
    """How many of the top customers went on to buy in one category, by each way of choosing them."""

    path: str
    horoball: float
    counting: float
    at_random: float


def verdict(findings: Findings) -> str:
    """Say how Horoball did beside counting, and whether the shop is too small to be sure of that."""
    ours = findings.horoball.lift
    theirs = findings.counting.lift
    if abs(ours - theirs) <= LEVEL_SHARE * theirs:
        how = "about as well as"
    else:
        how = "better than" if ours > theirs else "less well than"
    found = f"Horoball found next month's buyers {how} counting on your raw data did."
    if len(findings.shop.population) < FEW_CUSTOMERS:
        return f"{found} With so few customers, that may be chance."
    return found


def render(findings: Findings, notes: Sequence[str]) -> str:
    """Return a trial's page. `notes` say how the shop's file was read."""
    shop = findings.shop
    taxonomy = shop.population.schema.taxonomy
    top = top_count(len(shop.population))
    rates = np.stack([findings.horoball.top_rates, findings.counting.top_rates, findings.horoball.base_rates])
    most_bought = np.argsort(-findings.horoball.base_rates, kind="stable")[:CATEGORIES_SHOWN]
    estimated = [audience for audience in findings.audiences if audience.estimate]
    return render_page(
        "backtest/report.html",
        {"number": "{:,.0f}".format, "day": _day},
        findings=findings,
        shop=shop,
        phones=len(shop.population),
        verdict=verdict(findings),
        top=top,
        top_share=f"{TOP_SHARE:.0%}",
        horizon_days=HORIZON_DAYS,
        period_days=findings.policy.period_seconds // DAY_SECONDS,
        categories=[
            CategoryResult(taxonomy.path(findings.categories[at]), *top * rates[:, at]) for at in most_bought
        ],
        estimated=len(estimated),
        holding=sum(map(_holds_truth, estimated)),
        sensitive=[taxonomy.path(category) for category in np.flatnonzero(taxonomy.flagged).tolist()],
        notes=[note.removeprefix(str(shop.path)).lstrip(":, ") for note in notes],
    )


def _holds_truth(reach: ComparedReach) -> bool:
    assert reach.estimate is not None
    assert reach.truth is not None
    return reach.estimate.low <= reach.truth <= reach.estimate.high


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
