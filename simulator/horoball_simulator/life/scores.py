"""How well a life's figures held the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from horoball_simulator.life.script import PlannedCampaign
from horoball_simulator.life.timeline import Day

LEAST_SCORED_SHARE = 0.02
"""Of the people present. The relative error of a smaller audience says little."""


@dataclass(frozen=True)
class ReachScores:
    """Over the watched audiences that are large enough to score. Error and coverage are of those answered."""

    answered: float
    median_error: float | None
    coverage: float | None


@dataclass(frozen=True)
class CampaignScores:
    """Days are counted to the end of the day on which the marketer could first see the thing."""

    started: int
    with_figures: int
    settled: int
    median_days_to_first_figures: float | None
    most_days_to_settlement: int | None
    final_intervals_holding: float | None
    """The share of settled campaigns' intervals, for reached and for accepted, that hold the truth."""
    billed_over_owed: float | None
    """Over the settled campaigns. What is owed is the true acceptances times the price, within the budget."""


def score_reach(day: Day) -> ReachScores | None:
    scored = [one for one in day.answers if one.truth >= max(LEAST_SCORED_SHARE * day.phones.truth, 1)]
    if not scored:
        return None
    if not (stated := [(figure, truth) for figure, truth in scored if figure]):
        return ReachScores(0, None, None)
    return ReachScores(
        len(stated) / len(scored),
        median(abs(figure.estimate / truth - 1) for figure, truth in stated),
        fmean(figure.holds(truth) for figure, truth in stated),
    )


def score_campaigns(planned: Sequence[PlannedCampaign], days: Sequence[Day]) -> CampaignScores:
    to_figures, to_settlement = dict[int, int](), dict[int, int]()
    for day in days:
        for index, campaign in day.campaigns.items():
            if campaign.reached.figure or campaign.accepted.figure:
                to_figures.setdefault(index, day.number + 1 - planned[index].start_day)
            if campaign.settled:
                to_settlement.setdefault(index, day.number + 1 - planned[index].end_day)
    final = {index: days[-1].campaigns[index] for index in to_settlement}
    readings = [reading for one in final.values() for reading in (one.reached, one.accepted)]
    holding = [figure.holds(truth) for figure, truth in readings if figure]
    owed = sum(owed_minor(planned[index], one.accepted.truth) for index, one in final.items())
    return CampaignScores(
        len(days[-1].campaigns),
        len(to_figures),
        len(final),
        median(to_figures.values()) if to_figures else None,
        max(to_settlement.values(), default=None),
        fmean(holding) if holding else None,
        sum(one.billed_minor for one in final.values()) / owed if owed else None,
    )


def owed_minor(planned: PlannedCampaign, accepted: int) -> int:
    return min(accepted * planned.price_minor, planned.budget_minor)
