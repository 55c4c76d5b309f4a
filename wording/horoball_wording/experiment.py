"""Experiments in words. The server has worked out every figure and verdict."""

from collections.abc import Iterator

from horoball.clock import DAY_SECONDS, HOUR_SECONDS
from horoball.v1 import campaign_pb2 as pb

ARM_FIGURES = ("entered", "reached", "accepted")
GAINS = {
    "rate_gain": ("Gain in rate, points", "+.2f", 100),
    "extra_conversions": ("Extra conversions", "+,.0f", 1),
    "cost_per_extra_conversion_minor": ("Cost per extra conversion", ",.0f", 1),
    "revenue_gain_minor": ("Gain in revenue per person", "+,.1f", 1),
    "extra_revenue_minor": ("Extra revenue", "+,.0f", 1),
    "return_on_spend": ("Return on spend", ".2f", 1),
}
"""Each figure of a comparison: its label, its format, and what it is multiplied by."""


def window(seconds: int) -> str:
    units = {"day": DAY_SECONDS, "hour": HOUR_SECONDS, "minute": 60}
    unit, size = next(((unit, size) for unit, size in units.items() if seconds >= size), ("second", 1))
    return f"{seconds / size:.3g} {unit}{'s' * (seconds != size)} after entry"


def smallest_gains(forecast: pb.ExperimentForecast) -> Iterator[str]:
    for goal in forecast.goals:
        if goal.HasField("smallest_gain"):
            rates = f"from {goal.base_rate:.2%} to {goal.base_rate + goal.smallest_gain:.2%}"
            yield f"The smallest gain in {goal.name} that it should detect is {rates}."


def gains(comparison: pb.ExperimentResults.Comparison) -> list[tuple[str, tuple[str, str, int]]]:
    return [(field.name, GAINS[field.name]) for field, _ in comparison.ListFields() if field.name in GAINS]


def verdict(value: "pb.ExperimentResults.Verdict.ValueType") -> str:
    return pb.ExperimentResults.Verdict.Name(value).removeprefix("VERDICT_").replace("_", " ").lower()
