"""The findings of `horoball evaluate` as one HTML page that needs no other file and no network."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from horoball_simulator.evaluation.study import OURS, CurvePoint, Findings
from horoball_simulator.pages import data_url, render_page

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
    values = {"title": title, "findings": findings, "plots": plots, "measures": MEASURES, "ours": OURS}
    return render_page("evaluation/report.html", {"figure": figure}, **values)


def figure(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}"


def _plot(findings: Findings, points: Sequence[CurvePoint], axis: str, *, log: bool) -> str:
    """Return a row of charts, one per measure, as a data URL."""
    canvas = Figure(figsize=(11, 2.9), layout="constrained")
    places = [point.at for point in points]
    for chart, (measure, label) in zip(canvas.subplots(1, len(MEASURES)), MEASURES.items(), strict=True):
        values = [getattr(point.quality, measure) for point in points]
        chart.plot(places, values, "o-", color=LINE_COLOUR, label=OURS)
        for name, (colour, style) in REFERENCES.items():
            level = getattr(findings.quality[name], measure)
            if level is not None:
                chart.axhline(level, color=colour, linestyle=style, label=f"{name}, all raw data")
        chart.set(title=label, xlabel=axis, xscale="log" if log else "linear")
        chart.set_xticks(places, [f"{place:,g}" for place in places])
        chart.minorticks_off()
    canvas.legend(
        *canvas.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return data_url(canvas)
