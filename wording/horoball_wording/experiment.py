"""Experiments in words. Every figure and verdict comes from the coordinator, and none is worked out here."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from horoball.clock import DAY_SECONDS, HOUR_SECONDS
from horoball.text import listed
from horoball_marketer import Forecast, Goal, Verdict
from horoball_wording.money import Currency

ARM_FIGURES = ("entered", "reached", "accepted")
"""The fields that count the people of one arm of an experiment."""
GOAL_FIGURES = ("converted", "rate", "revenue_minor")
"""The fields that hold one arm's figures on one goal."""
GAINS = (
    "rate_gain",
    "extra_conversions",
    "cost_per_extra_conversion_minor",
    "revenue_gain_minor",
    "extra_revenue_minor",
    "return_on_spend",
)
"""The fields that compare two arms of an experiment."""


def window(length: timedelta) -> str:
    """Describe how long an experiment's goals count for."""
    return f"{duration(length)} after entry"


def duration(length: timedelta) -> str:
    """Write a length of time in the largest unit that fits."""
    seconds = length.total_seconds()
    units = {"day": DAY_SECONDS, "hour": HOUR_SECONDS, "minute": 60}
    unit, size = next(((unit, size) for unit, size in units.items() if seconds >= size), ("second", 1))
    ending = "" if seconds == size else "s"
    return f"{seconds / size:.3g} {unit}{ending}"


def smallest_gains(forecast: Forecast) -> Iterator[str]:
    """Yield a sentence for each goal, on the smallest gain that an experiment should be able to detect."""
    for goal in forecast.experiment.goals if forecast.experiment else ():
        if goal.smallest_gain is not None:
            rates = f"from {goal.base_rate:.2%} to {goal.base_rate + goal.smallest_gain:.2%}"
            yield f"The smallest gain in {goal.name} that it should detect is {rates}."


def verdict(value: Verdict) -> str:
    """Return an experiment's verdict in lower-case words, such as "too early to tell"."""
    return value.replace("_", " ")


def goal_in_words(goal: Goal, categories: Sequence[str], currency: Currency) -> str:
    """Describe what counts as a conversion for a goal. `categories` are the names to show for its categories."""
    conversion = f"the event {goal.event}" if goal.event else f"a purchase in {listed(categories, 'or')}"
    if goal.revenue_cap_minor:
        return f"{conversion}, up to {currency.write(goal.revenue_cap_minor)} a person"
    return conversion
