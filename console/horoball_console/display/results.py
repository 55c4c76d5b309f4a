"""A campaign's state and figures, ready for a page."""

from collections.abc import Iterator, Sequence

from horoball_console import coordinator
from horoball_console.display import charts, times
from horoball_marketer import Campaign, CampaignState, Period, Verdict
from horoball_wording import answers, figures
from horoball_wording import campaign as words

CHARTED = ("reached", "accepted")
"""The figures of a campaign's results that get a chart over time."""
STATE_TONES = {
    "active": "good",
    "in review": "wait",
    "paused": "wait",
    "rejected": "bad",
    "taken down": "bad",
}
"""The tone that colours a campaign's badge, by the word for its state. Other states are grey."""
VERDICT_TONES = {Verdict.BETTER: "good", Verdict.WORSE: "bad"}
"""The tone that colours an experiment's verdict. Other verdicts are grey."""


def badge(campaign: Campaign) -> tuple[str, str]:
    """Return the word for a campaign's state, and the tone that colours its badge."""
    word = answers.status(campaign)
    return word, STATE_TONES.get(word, "")


def is_over(campaign: Campaign) -> bool:
    """True if a campaign has ended or settled, so that it can only be taken down."""
    return campaign.state in (CampaignState.ENDED, CampaignState.SETTLED)


def dates(campaign: Campaign) -> tuple[str, str]:
    """Write the day on which a campaign starts, and the one on which it ends or really ended."""
    end = words.end(campaign)
    if end < campaign.start_time:
        return f"Ended {times.day(end)},", "before its start"
    return times.day(campaign.start_time), f"to {times.day(end)}"


def stated(results: object, field: str) -> figures.Stated:
    """State one figure of a campaign's or an arm's results, with any money in the deployment's currency."""
    return words.stated(results, field, coordinator.currency())


def spend(campaign: Campaign) -> figures.Stated:
    """State a campaign's spend in the deployment's currency: its bill once it has settled, or else an estimate."""
    return words.spend(campaign, coordinator.currency())


def over_time(periods: Sequence[Period]) -> Iterator[tuple[str, charts.Chart]]:
    """Yield a title and a chart for each charted figure, with a point for each period of a campaign's results."""
    zone = times.own_zone()
    ends = [times.local(period.end_time, zone) for period in periods]
    is_one_day = len(ends) > 1 and ends[0].date() == ends[-1].date()
    labels = [f"{end:%H:%M}" if is_one_day else f"{end.day} {end:%b}" for end in ends]
    for field in CHARTED:
        counts = [getattr(period, field) for period in periods]
        points = [
            charts.ChartPoint(
                end.timestamp(), label, count.estimate, count.low, count.high, count.too_few_to_tell
            )
            for end, label, count in zip(ends, labels, counts, strict=True)
        ]
        yield answers.FIGURES[field][0], charts.chart(points)
