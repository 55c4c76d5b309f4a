"""A load test's findings as a page with plots."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from horoball_simulator.load.result import LoadResult, figure
from horoball_simulator.load.stats import BUCKET_RATIO
from horoball_simulator.pages import data_url, render_page


def render(result: LoadResult) -> str:
    """Return a load test's result as one HTML page, with its plots inline."""
    timeline = result.timeline
    canvas = Figure(figsize=(11, 6.4), layout="constrained")
    rates, latencies, spread, memory = canvas.subplots(2, 2).flat
    offered = [moment.offered_per_second for moment in timeline]
    accepted = [moment.accepted_per_second for moment in timeline]
    _over_time(rates, result, "Phones a second", {"offered": offered, "accepted": accepted})
    percentiles = {
        "p50": [moment.p50_ms for moment in timeline],
        "p99": [moment.p99_ms for moment in timeline],
    }
    _over_time(latencies, result, "Latency of a sync, ms", percentiles)
    held = {role: [moment.memory_mib.get(role) for moment in timeline] for role in result.roles}
    _over_time(memory, result, "Resident memory, MiB", held)
    _spread(spread, result)
    return render_page("load/report.html", {"figure": figure}, found=result.as_json(), plots=data_url(canvas))


def _over_time(
    chart: Axes, result: LoadResult, title: str, lines: Mapping[str, Sequence[float | None]]
) -> None:
    """Plot series against time. The lines break between rounds, while the servers work and no phone calls."""
    seconds = np.array([moment.seconds for moment in result.timeline])
    breaks = np.flatnonzero(np.diff([moment.round for moment in result.timeline])) + 1
    for label, values in lines.items():
        points = (np.insert(np.array(series, float), breaks, np.nan) for series in (seconds, values))
        chart.plot(*points, ".-", markersize=3, linewidth=1.2, label=label)
    chart.set(title=title, xlabel="seconds", xlim=0, ylim=(0, 1.15 * chart.get_ylim()[1]))
    chart.legend(frameon=False, fontsize="small", ncols=len(lines), loc="upper center", columnspacing=1)


def _spread(chart: Axes, result: LoadResult) -> None:
    """Plot the cumulative distribution of each call's latency."""
    for name, histogram in sorted(result.stats.latencies.items()):
        if histogram.count:
            buckets, counts = np.array(sorted(histogram.buckets.items())).T
            chart.step(
                1e3 * BUCKET_RATIO**buckets, 100 * counts.cumsum() / counts.sum(), where="post", label=name
            )
    chart.set(title="Calls answered within a time, %", xlabel="ms", xscale="log", ylim=(0, 101))
    if chart.lines:
        chart.legend(frameon=False, fontsize="small", loc="upper left")
