"""A campaign's state and figures, ready for a page."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from horoball.v1.campaign_pb2 import Campaign, ExperimentResults, Results, Review
from horoball_console.display import charts, money, times
from horoball_wording import experiment, figures
from horoball_wording.campaign import FIGURES

CHARTED = ("reached", "accepted")
TONES = {ExperimentResults.VERDICT_BETTER: "good", ExperimentResults.VERDICT_WORSE: "bad"}


class Status(NamedTuple):
    word: str
    tone: str = ""


def status(campaign: Campaign) -> Status:
    """Return the one word that matters most of a campaign's state, its review and its dates."""
    review = campaign.review.state
    if review == Review.STATE_TAKEN_DOWN:
        return Status("taken down", "bad")
    if is_over(campaign):
        return Status(figures.state_of(campaign))
    if review in (Review.STATE_WAITING, Review.STATE_REJECTED):
        return Status("in review", "wait") if review == Review.STATE_WAITING else Status("rejected", "bad")
    if campaign.state == Campaign.STATE_PAUSED:
        return Status("paused", "wait")
    return Status("scheduled") if campaign.start_time.seconds > time.time() else Status("active", "good")


def is_over(campaign: Campaign) -> bool:
    return campaign.state in (Campaign.STATE_ENDED, Campaign.STATE_SETTLED)


def writer(field: str) -> Callable[[float], str]:
    """Return how to write the figure of this name."""
    if field.endswith("_minor"):
        return money.current().write
    return "{:.1%}".format if field.endswith("rate") else "{:,.0f}".format


def stated(message: object, field: str) -> figures.Stated:
    return figures.count(getattr(message, field), writer(field))


def spend(campaign: Campaign) -> figures.Stated:
    """The bill is exact. Before it, spend is an estimate like any other."""
    if campaign.HasField("billed_minor"):
        return figures.Stated(money.current().write(campaign.billed_minor), "billed")
    return stated(campaign.total, "spend_minor")


def gains(comparison: ExperimentResults.Comparison) -> Iterator[tuple[str, figures.Stated]]:
    for field, (label, form, scale) in experiment.gains(comparison):
        in_money = partial(money.current().write, signed=form.startswith("+"))
        write = in_money if field.endswith("_minor") else partial(_scaled, form, scale)
        yield label, figures.gain(getattr(comparison, field), write)


def over_time(periods: Sequence[Results]) -> Iterator[tuple[str, charts.Chart]]:
    """Chart what each release counted."""
    zone = times.own_zone()
    ends = [times.local(period.end_time, zone) for period in periods]
    is_one_day = len(ends) > 1 and ends[0].date() == ends[-1].date()
    labels = [f"{end:%H:%M}" if is_one_day else f"{end.day} {end:%b}" for end in ends]
    for field in CHARTED:
        points = [
            charts.Point(end.timestamp(), label, one.estimate, one.low, one.high, one.too_few_to_tell)
            for end, label, one in zip(ends, labels, (getattr(p, field) for p in periods), strict=True)
        ]
        yield FIGURES[field], charts.chart(points)


def _scaled(form: str, scale: float, value: float) -> str:
    return format(scale * value, form)
