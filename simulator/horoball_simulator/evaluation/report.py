"""Findings as one HTML page that needs no other file and no network."""

import base64
import io
from collections.abc import Sequence
from importlib import resources

import jinja2
from matplotlib.figure import Figure

from horoball_simulator.evaluation.study import OURS, Findings, Point

MEASURES = {"hr10": "HR@10", "recall20": "Recall@20", "auc": "Audience AUC", "lift": "Lift, top 5%"}
LINE_COLOUR = "#1f5fa8"
REFERENCES = {"central EASE": ("#b4500f", "--"), "branch counts": ("#6b7280", ":")}


def render(findings: Findings, *, title: str) -> str:
    curves = (
        ("Quality against epsilon", "epsilon", findings.by_epsilon, True),
        ("Quality against population size", "training people", findings.by_population, True),
        ("Quality by round", "round (1 is the census)", findings.by_round, False),
    )
    plots = {name: _plot(findings, points, axis, log=log) for name, axis, points, log in curves if points}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["figure"] = figure
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text("utf-8")
    )
    return template.render(title=title, findings=findings, plots=plots, measures=MEASURES, ours=OURS)


def figure(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}"


def _plot(findings: Findings, points: Sequence[Point], axis: str, *, log: bool) -> str:
    """Return a row of charts, one per measure, as a data URL."""
    canvas, places = Figure(figsize=(11, 2.9), layout="constrained"), [point.at for point in points]
    for chart, (measure, label) in zip(canvas.subplots(1, len(MEASURES)), MEASURES.items(), strict=True):
        chart.plot(
            places, [getattr(one.quality, measure) for one in points], "o-", color=LINE_COLOUR, label=OURS
        )
        for name, (colour, style) in REFERENCES.items():
            if (level := getattr(findings.quality[name], measure)) is not None:
                chart.axhline(level, color=colour, linestyle=style, label=f"{name}, all raw data")
        chart.set(title=label, xlabel=axis, xscale="log" if log else "linear")
        chart.set_xticks(places, [f"{place:,g}" for place in places])
        chart.minorticks_off()
        chart.spines[["top", "right"]].set_visible(False)
    canvas.legend(
        *canvas.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    image = io.BytesIO()
    canvas.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
