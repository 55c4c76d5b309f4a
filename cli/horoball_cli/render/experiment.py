"""Experiments and their results. The server has worked out every figure and verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from horoball.clock import DAY_SECONDS, in_words
from horoball.offers.audience import listed
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import Experiment
from horoball_cli.render.figures import count_in_words, gain_in_words
from horoball_cli.render.terminal import labelled, say, table

ARM_FIGURES = ("entered", "reached", "accepted")
GAINS = {
    "rate_gain": ("Gain in rate, points", "+.2f", 100),
    "extra_conversions": ("Extra conversions", "+,.0f", 1),
    "cost_per_extra_conversion_minor": ("Cost per extra conversion", ",.0f", 1),
    "revenue_gain_minor": ("Gain in revenue per person", "+,.1f", 1),
    "extra_revenue_minor": ("Extra revenue", "+,.0f", 1),
    "return_on_spend": ("Return on spend", ".2f", 1),
}


class Line(NamedTuple):
    """One figure of an experiment, for a spreadsheet."""

    field: str
    figure: pb.Figure
    arm: str
    baseline: str = ""
    goal: str = ""
    verdict: str = ""


def design(experiment: Experiment) -> dict[str, str]:
    """Return labelled lines that describe an experiment."""
    rows = {f"Variant {one.name}": f"{one.percent}%: {one.creative.title}" for one in experiment.variants}
    rows["Holdout"] = f"{experiment.holdout_percent}%" if experiment.holdout_percent else ""
    for goal in experiment.goals:
        what = f"the event {goal.event}" if goal.event else f"a purchase in {listed(goal.categories, 'or')}"
        cap = f", up to {goal.revenue_cap_minor:,} minor units a person" if goal.revenue_cap_minor else ""
        rows[f"Goal {goal.name}"] = what + cap
    return rows | {"Window": f"{experiment.window.seconds / DAY_SECONDS:g} days after entry"}


def print_forecast(forecast: pb.ExperimentForecast) -> None:
    for goal in forecast.goals:
        if goal.HasField("smallest_gain"):
            rates = f"from {goal.base_rate:.2%} to {goal.base_rate + goal.smallest_gain:.2%}"
            say(f"The smallest gain in {goal.name} that it should detect is {rates}.")
    for warning in forecast.warnings:
        say(warning, "yellow")


def print_results(results: pb.ExperimentResults) -> None:
    say(f"\nExperiment: {results.summary}", "bold")
    say(
        f"People count once their window has closed. The last closes at {in_words(results.close_time.seconds)}."
    )
    if not (arms := results.arms):
        return
    rows = [[field.title(), *(count_in_words(getattr(arm, field)) for arm in arms)] for field in ARM_FIGURES]
    for goals in zip(*(arm.goals for arm in arms), strict=True):
        name = goals[0].goal
        rows.append([f"{name}: converted", *(count_in_words(one.converted) for one in goals)])
        rows.append([f"{name}: rate", *(count_in_words(one.rate, ".2%") for one in goals)])
        if goals[0].HasField("revenue_minor"):
            rows.append([f"{name}: revenue", *(count_in_words(one.revenue_minor) for one in goals)])
    table(["", *(f">{arm.name}" for arm in arms)], rows)
    for one in results.comparisons:
        say(f"\n{one.arm} against {one.baseline}, on {one.goal}: {_verdict(one.verdict)}")
        labelled(
            {
                label: gain_in_words(getattr(one, field), form, scale)
                for field, (label, form, scale) in _gains(one)
            }
        )


def lines(results: pb.ExperimentResults) -> Iterator[Line]:
    for arm in results.arms:
        yield from (Line(field, getattr(arm, field), arm.name) for field in ARM_FIGURES)
        for goal in arm.goals:
            for field, figure in goal.ListFields():
                if field.message_type:
                    yield Line(field.name, figure, arm.name, goal=goal.goal)
    for one in results.comparisons:
        verdicts = {"rate_gain": _verdict(one.verdict), "revenue_gain_minor": _verdict(one.revenue_verdict)}
        for name, _ in _gains(one):
            yield Line(name, getattr(one, name), one.arm, one.baseline, one.goal, verdicts.get(name, ""))


def _gains(comparison: pb.ExperimentResults.Comparison) -> list[tuple[str, tuple[str, str, int]]]:
    return [(field.name, GAINS[field.name]) for field, _ in comparison.ListFields() if field.name in GAINS]


def _verdict(verdict: "pb.ExperimentResults.Verdict.ValueType") -> str:
    return pb.ExperimentResults.Verdict.Name(verdict).removeprefix("VERDICT_").replace("_", " ").lower()
