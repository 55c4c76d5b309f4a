"""Experiments and their results. The server has worked out every figure and verdict."""

from horoball.clock import in_words
from horoball.text import listed
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import Experiment
from horoball_cli.render.terminal import labelled, say, table
from horoball_wording.experiment import ARM_FIGURES, gains, smallest_gains, verdict, window
from horoball_wording.figures import count_in_words, gain_in_words


def design(experiment: Experiment) -> dict[str, str]:
    """Return labelled lines that describe an experiment."""
    rows = {f"Variant {one.name}": f"{one.percent}%: {one.creative.title}" for one in experiment.variants}
    rows["Holdout"] = f"{experiment.holdout_percent}%" if experiment.holdout_percent else ""
    for goal in experiment.goals:
        what = f"the event {goal.event}" if goal.event else f"a purchase in {listed(goal.categories, 'or')}"
        cap = f", up to {goal.revenue_cap_minor:,} minor units a person" if goal.revenue_cap_minor else ""
        rows[f"Goal {goal.name}"] = what + cap
    return rows | {"Window": window(experiment.window.seconds)}


def print_forecast(forecast: pb.ExperimentForecast) -> None:
    for sentence in smallest_gains(forecast):
        say(sentence)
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
        say(f"\n{one.arm} against {one.baseline}, on {one.goal}: {verdict(one.verdict)}")
        labelled(
            {
                label: gain_in_words(getattr(one, field), form, scale)
                for field, (label, form, scale) in gains(one)
            }
        )
