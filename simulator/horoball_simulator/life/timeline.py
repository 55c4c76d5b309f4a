"""What was estimated and what was true at the end of each simulated day, and how well the estimates held the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, NamedTuple

from horoball_server.figures import Figure
from horoball_simulator.life.script import PlannedCampaign

TIMELINE_FILE = "timeline.jsonl"
LEAST_SCORED_SHARE = 0.02
"""The least share of the people present that an audience must hold to be scored. Below it, errors say little."""


class FigureAndTruth(NamedTuple):
    """An estimated count beside the true one, which only the simulator knows."""

    figure: Figure | None
    """The estimate with its interval, or None where the marketer would see none."""
    truth: int


@dataclass(frozen=True)
class CampaignDay:
    """One campaign's state, bill and totals at the end of a simulated day."""

    title: str
    settled: bool
    billed_minor: int
    reached: FigureAndTruth
    accepted: FigureAndTruth


@dataclass(frozen=True)
class Day:
    """What was estimated and what was true at the end of one simulated day."""

    number: int
    phones: FigureAndTruth
    """The coordinator's estimate of the phones that have not left, beside their true number."""
    everyone: FigureAndTruth
    """The reach of an audience with no conditions."""
    answers: list[FigureAndTruth]
    """The reach of each watched audience."""
    campaigns: dict[int, CampaignDay]
    """The campaigns that have started, by their index in the script."""
    billed_minor: int
    """All that the marketer has been billed so far, by the operator's accounts."""

    def as_json(self) -> dict[str, Any]:
        """Return the day as its line of timeline.jsonl."""
        campaigns = [
            {
                "title": campaign.title,
                "settled": campaign.settled,
                "billed_minor": campaign.billed_minor,
                **_stated(reached=campaign.reached.figure, accepted=campaign.accepted.figure),
                "truth": {"reached": campaign.reached.truth, "accepted": campaign.accepted.truth},
            }
            for campaign in self.campaigns.values()
        ]
        answers = [_stated(reach=answer.figure) for answer in self.answers]
        return {"day": self.number, "answers": answers, "campaigns": campaigns}


@dataclass(frozen=True)
class ReachScores:
    """How well one day's reaches held the truth, over the watched audiences that are large enough to score."""

    answered: float
    """The share of the scored audiences for which Match gave a figure."""
    median_error: float | None
    """The median relative error of the reaches that Match gave."""
    coverage: float | None
    """The share of the reaches that Match gave whose intervals hold the truth."""


@dataclass(frozen=True)
class CampaignScores:
    """How soon and how well a life's campaigns were measured and billed.

    A wait is counted to the end of the day on which the marketer could first see the figures or the bill.
    """

    started: int
    with_figures: int
    settled: int
    median_days_to_first_figures: float | None
    most_days_to_settlement: int | None
    final_intervals_holding: float | None
    """The share of settled campaigns' intervals, for reached and for accepted, that hold the truth."""
    billed_over_owed: float | None
    """All that the marketer was billed, as a share of what they truly owe for their settled campaigns."""


def score_reach(day: Day) -> ReachScores | None:
    """Score a day's reaches, or return None if no watched audience is large enough."""
    least_size = max(LEAST_SCORED_SHARE * day.phones.truth, 1)
    scored = [answer for answer in day.answers if answer.truth >= least_size]
    if not scored:
        return None
    errors = [abs(figure.estimate / truth - 1) for figure, truth in scored if figure]
    return ReachScores(len(errors) / len(scored), median(errors) if errors else None, _coverage(scored))


def score_campaigns(planned: Sequence[PlannedCampaign], days: Sequence[Day]) -> CampaignScores:
    """Score a script's campaigns over all the days that were lived."""
    to_figures: dict[int, int] = {}
    to_settlement: dict[int, int] = {}
    for day in days:
        for index, campaign in day.campaigns.items():
            if campaign.reached.figure or campaign.accepted.figure:
                to_figures.setdefault(index, day.number + 1 - planned[index].start_day)
            if campaign.settled:
                to_settlement.setdefault(index, day.number + 1 - planned[index].end_day)
    final = {index: days[-1].campaigns[index] for index in to_settlement}
    totals = [total for campaign in final.values() for total in (campaign.reached, campaign.accepted)]
    owed = sum(owed_minor(planned[index], campaign.accepted.truth) for index, campaign in final.items())
    return CampaignScores(
        len(days[-1].campaigns),
        len(to_figures),
        len(final),
        median(to_figures.values()) if to_figures else None,
        max(to_settlement.values(), default=None),
        _coverage(totals),
        days[-1].billed_minor / owed if owed else None,
    )


def owed_minor(planned: PlannedCampaign, accepted: int) -> int:
    """Return what a campaign truly owes: its acceptances times its price, within its budget."""
    return min(accepted * planned.price_minor, planned.budget_minor)


def _coverage(counts: Sequence[FigureAndTruth]) -> float | None:
    """Return the share of the stated figures whose intervals hold the truth, or None if no figure is stated."""
    holding = [figure.low <= truth <= figure.high for figure, truth in counts if figure]
    return fmean(holding) if holding else None


def _stated(**figures: Figure | None) -> dict[str, dict[str, float]]:
    return {
        name: {"estimate": figure.estimate, "low": figure.low, "high": figure.high}
        for name, figure in figures.items()
        if figure
    }
