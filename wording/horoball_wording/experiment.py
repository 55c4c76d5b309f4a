"""Experiments in words. Every figure and verdict comes from the coordinator, and none is worked out here."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

from horoball.clock import DAY_SECONDS, HOUR_SECONDS
from horoball.text import listed
from horoball_marketer import Comparison, Forecast, Goal, Verdict
from horoball_wording import figures
from horoball_wording.money import Currency

ARM_FIGURES = ("entered", "reached", "accepted")
"""The fields that count the people of one arm of an experiment."""
GOAL_FIGURES = ("converted", "rate", "revenue_minor")
"""The fields that hold one arm's figures on one goal."""
GAINS = {
    "rate_gain": ("Gain in rate, points", "+.2f", 100),
    "extra_conversions": ("Extra conversions", "+,.0f", 1),
    "cost_per_extra_conversion_minor": ("Cost per extra conversion", "", 1),
    "revenue_gain_minor": ("Gain in revenue per person", "+", 1),
    "extra_revenue_minor": ("Extra revenue", "+", 1),
    "return_on_spend": ("Return on spend", ".2f", 1),
}
"""The label, format and multiplier of each figure that compares two arms, by the name of its field.

Money is written by its currency, so its format only says whether a gain has a plus sign.
"""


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


def gains(comparison: Comparison, currency: Currency) -> Iterator[tuple[str, figures.Stated]]:
    """Yield the label and the words of each figure in a comparison of two arms."""
    for field, (label, form, scale) in GAINS.items():
        figure = getattr(comparison, field)
        if figure is None:
            continue
        if field.endswith("_minor"):
            yield label, figures.gain(figure, partial(currency.write, signed=form == "+"))
        else:
            yield label, figures.scaled_gain(figure, form, scale)


def verdict(value: Verdict) -> str:
    """Return an experiment's verdict in lower-case words, such as "too early to tell"."""
    return value.replace("_", " ")


def goal_in_words(goal: Goal, categories: Sequence[str], currency: Currency) -> str:
    """Describe what counts as a conversion for a goal. `categories` are the names to show for its categories."""
    conversion = f"the event {goal.event}" if goal.event else f"a purchase in {listed(categories, 'or')}"
    if goal.revenue_cap_minor:
        return f"{conversion}, up to {currency.write(goal.revenue_cap_minor)} a person"
    return conversion
