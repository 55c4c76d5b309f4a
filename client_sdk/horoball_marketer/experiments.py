"""What an experiment could show, and what it has shown."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from horoball_marketer.messages import Figure, Result


class Verdict(StrEnum):
    """How one arm of an experiment did beside another.

    Attributes:
        BETTER: Its gain is clearly above zero.
        WORSE: Its gain is clearly below zero.
        TOO_EARLY_TO_TELL: Neither is clear, and more results will come.
        NO_CLEAR_DIFFERENCE: Neither is clear, and the results are final.
        UNKNOWN: A verdict that is newer than this client.
    """

    BETTER = auto()
    WORSE = auto()
    TOO_EARLY_TO_TELL = auto()
    NO_CLEAR_DIFFERENCE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class GoalForecast(Result):
    """What an experiment could show on one goal.

    Attributes:
        name: The goal's name.
        base_rate: The share of people who would convert anyway, as it was given.
        smallest_gain: The least gain in rate that would be called better four times in five, or None if none would.
    """

    name: str
    base_rate: float
    smallest_gain: float | None


@dataclass(frozen=True, kw_only=True)
class ExperimentForecast(Result):
    """What an experiment could show.

    Attributes:
        goals: A forecast for each goal. Empty without base rates, or while the audience's size is not known.
        warnings: Why it may not succeed.
    """

    goals: tuple[GoalForecast, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Conversions(Result):
    """One arm's results on one goal.

    Attributes:
        goal: The goal's name.
        converted: The people who met it.
        rate: Their part of the people who entered.
        revenue_minor: What they spent, with each person's amount capped. None if the goal has no cap.
    """

    goal: str
    converted: Figure
    rate: Figure
    revenue_minor: Figure | None


@dataclass(frozen=True, kw_only=True)
class Arm(Result):
    """The results of an experiment's holdout, or of one variant.

    Attributes:
        name: "holdout", or the variant's name.
        entered: The people who were, or in the holdout would have been, offered it.
        reached: Those who saw the offer.
        accepted: Those who accepted it.
        goals: Its results on each goal.
    """

    name: str
    entered: Figure
    reached: Figure
    accepted: Figure
    goals: tuple[Conversions, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """One arm beside another, on one goal. What concerns revenue is None if the goal has no cap.

    Attributes:
        arm: The variant's name.
        baseline: The holdout, or an earlier variant.
        goal: The goal's name.
        verdict: The verdict on the rate of conversion.
        rate_gain: The arm's rate less the baseline's.
        extra_conversions: That gain times the people who entered the arm.
        cost_per_extra_conversion_minor: The extra spend over the extra conversions, if the verdict is better.
        revenue_verdict: The verdict on revenue.
        revenue_gain_minor: The gain in revenue for each person who entered.
        extra_revenue_minor: That gain times the people who entered the arm.
        return_on_spend: The extra revenue over the extra spend, if both are clear of zero.
    """

    arm: str
    baseline: str
    goal: str
    verdict: Verdict
    rate_gain: Figure
    extra_conversions: Figure
    cost_per_extra_conversion_minor: Figure | None
    revenue_verdict: Verdict | None
    revenue_gain_minor: Figure | None
    extra_revenue_minor: Figure | None
    return_on_spend: Figure | None


@dataclass(frozen=True, kw_only=True)
class ExperimentResults(Result):
    """What an experiment has shown. Its intervals hold however often they are read.

    Attributes:
        summary: The verdicts in words.
        arms: The holdout, if there is one, and then the variants. Empty until a person's window has closed.
        comparisons: Each variant beside the holdout and each earlier variant, on each goal.
        releases: How many releases the figures add up.
        close_time: When the last person's window closes.
    """

    summary: str
    arms: tuple[Arm, ...]
    comparisons: tuple[Comparison, ...]
    releases: int
    close_time: datetime
