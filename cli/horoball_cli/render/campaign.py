"""Campaigns and their results, for people and for spreadsheets."""

from collections.abc import Iterable
from pathlib import Path

from horoball.clock import in_words
from horoball.files import replacing
from horoball.offers.audience import listed
from horoball.readers.tables import write_table
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.marketer_pb2 import CreateCampaignResponse, GetResultsResponse, ListCampaignsResponse
from horoball_cli.render import experiment
from horoball_cli.render.figures import INTERVAL, count_in_words
from horoball_cli.render.messages import state_of
from horoball_cli.render.terminal import labelled, say, table

FIGURES = {
    "reached": "People reached",
    "shown": "Offers shown",
    "accepted": "Accepted",
    "dismissed": "Dismissed",
    "acceptance_rate": "Acceptance rate",
    "spend_minor": "Spend",
}


def print_campaigns(response: ListCampaignsResponse) -> None:
    rows = [
        [campaign.name, state_of(campaign), campaign.creative.title, f"{campaign.budget_minor:,}"]
        for campaign in response.campaigns
    ]
    table(["Name", "State", "Title", ">Budget"], rows)


def print_campaign(campaign: pb.Campaign) -> None:
    cap, creative = campaign.frequency_cap, campaign.creative
    state = f"{state_of(campaign)} {campaign.state_note}".strip()
    rows = {
        "Name": campaign.name,
        "State": state if campaign.name else "valid, and not created",
        "Sponsor": campaign.sponsor,
        "Title": creative.title,
        "Body": creative.body,
        "Link": creative.link,
        "Coupon code": creative.coupon_code,
        "Size": f"{campaign.size:,} people" if campaign.size else "",
        "Dates": _dates(campaign),
        "Cap": f"{cap.views} per person{' per day' if cap.daily else ''}",
        "Price": f"{campaign.price_minor:,} minor units per accepted offer",
        "Budget": f"{campaign.budget_minor:,} minor units",
        "Pacing": f"delivered to {campaign.delivery_probability:.0%} of the audience",
        "Billed": f"{campaign.billed_minor:,} minor units" if campaign.HasField("billed_minor") else "",
    }
    labelled(rows | (experiment.design(campaign.experiment) if campaign.HasField("experiment") else {}))


def print_created(response: CreateCampaignResponse) -> None:
    print_campaign(response.campaign)
    if not response.HasField("forecast"):
        return
    forecast = response.forecast
    say(f"\n{forecast.audience_in_words}")
    for path in forecast.dropped_categories:
        say(f"Left out as sensitive: {path}", "yellow")
    known, margin = forecast.HasField("reach"), forecast.margin
    say(f"Reach: {count_in_words(forecast.reach) if known else 'not known yet, or too small to state'}")
    if forecast.HasField("delivery"):
        say(
            f"Online while it runs, and so shown it if the budget allows: {count_in_words(forecast.delivery)}"
        )
    *earlier, last = (in_words(moment.seconds)[:10] for moment in forecast.release_times)
    say(f"Results will come on {listed(earlier, 'and')}, and it will be billed by {last}.")
    say(
        f"Noise will leave acceptances within {margin:,.0f} people, and views within {forecast.view_margin:,.0f} (95%)."
    )
    experiment.print_forecast(forecast.experiment)


def print_results(response: GetResultsResponse) -> None:
    campaign = response.campaign
    say(f"{campaign.creative.title} ({campaign.name}, {state_of(campaign)})", "bold")
    spans = list(_spans(response))
    for label, results in spans if len(spans) > 2 else spans[-1:]:
        say(f"\n{label.title()}: {_dates(results)}")
        rows = [
            [name, count_in_words(getattr(results, field), ".1%" if field == "acceptance_rate" else ",.0f")]
            for field, name in FIGURES.items()
        ]
        table(["", ">Estimate (95% interval)"], rows)
    if response.HasField("share_heard"):
        say(
            f"\nHeard from {response.share_heard:.0%} of the phones that held it. The total projects the rest."
        )
    if response.phones_ran_out:
        say(
            "Some phones had no privacy budget left to report with, so the true figures may be higher.",
            "yellow",
        )
    if response.HasField("experiment"):
        experiment.print_results(response.experiment)
    if spans:
        say(f"\nMoney is in minor units of {response.currency}.")
    else:
        say("No results have been released yet.")
    if campaign.HasField("billed_minor"):
        say(f"Billed: {campaign.billed_minor:,}.")
    if response.HasField("next_results_time"):
        say(f"The next round of results opens at {in_words(response.next_results_time.seconds)}.")


def write_results(response: GetResultsResponse, path: Path) -> None:
    """One row for each figure of each period. An experiment's follow, with four more columns."""
    campaign = response.campaign
    header = ["campaign", "title", "period", "start", "end", "figure", *INTERVAL, "too_few_to_tell"]
    extra = experiment.Line._fields[2:] if response.HasField("experiment") else ()

    def row(label: str, span: pb.Results, field: str, figure: pb.Figure, *more: str) -> list[str | float]:
        dates = span.start_time.ToJsonString(), span.end_time.ToJsonString()
        interval = [_number(getattr(figure, part), 6 if more else 4) for part in INTERVAL]
        stated = [campaign.name, campaign.creative.title, label, *dates, field]
        return [*stated, *interval, str(figure.too_few_to_tell).lower(), *(more or [""] * len(extra))]

    rows = [
        row(label, span, field, getattr(span, field)) for label, span in _spans(response) for field in FIGURES
    ]
    rows += [row("experiment", response.total, *line) for line in experiment.lines(response.experiment)]
    with replacing(path) as draft:
        write_table(draft, [*header, *extra], rows)


def _number(value: float, places: int) -> float:
    """As text, one below zero would be taken for a formula."""
    rounded = round(value, places)
    return int(rounded) if rounded.is_integer() else rounded


def _spans(response: GetResultsResponse) -> Iterable[tuple[str, pb.Results]]:
    for number, results in enumerate(response.periods, 1):
        yield f"period {number}", results
    if response.HasField("total"):
        yield "total", response.total


def _dates(span: pb.Campaign | pb.Results) -> str:
    return f"{in_words(span.start_time.seconds)} to {in_words(span.end_time.seconds)}"
