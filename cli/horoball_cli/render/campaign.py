"""Campaigns and their results, for people and for spreadsheets."""

from pathlib import Path

from horoball.clock import in_words
from horoball.files import replacing
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import Creative
from horoball.v1.marketer_pb2 import CreateCampaignResponse, GetResultsResponse, ListCampaignsResponse
from horoball_cli.render import experiment
from horoball_cli.render.terminal import labelled, say, table
from horoball_readers.tables import write_table
from horoball_wording import campaign as words
from horoball_wording.figures import count_in_words
from horoball_wording.operating import standing
from horoball_wording.results_table import results_table

NO_WORDS = "It names what the taxonomy no longer allows."


def print_campaigns(response: ListCampaignsResponse) -> None:
    """A table of these would fold ids and dates in a terminal of 80 columns."""
    for campaign in response.campaigns:
        say(f"{campaign.name}  {standing(campaign)}  {campaign.creative.title}", "bold")
        say(f"  {campaign.audience_in_words or NO_WORDS}\n  {_dates(campaign)}")
        say(f"  Budget: {campaign.budget_minor:,} minor units. Spend: {_spend(campaign)}.")
    if not response.campaigns:
        say("No campaigns yet. `horoball campaign create` launches one.")


def print_for_review(campaign: pb.Campaign) -> None:
    print_campaign(campaign)
    for variant in campaign.experiment.variants[1:]:
        say(f"\nVariant {variant.name}", "bold")
        labelled(_shown(variant.creative))
    say(f"\nMarketer: {campaign.marketer}\nEtag: {campaign.review.etag}")


def print_campaign(campaign: pb.Campaign) -> None:
    state = f"{standing(campaign)}\n{campaign.state_note}".strip()
    rows = {
        "Name": campaign.name,
        "State": state if campaign.name else "valid, and not created",
        "Sponsor": campaign.sponsor,
        **_shown(campaign.creative),
        "Audience": campaign.audience_in_words or NO_WORDS,
        "Size": f"{campaign.size:,} people" if campaign.size else "",
        "Dates": _dates(campaign),
        "Cap": words.cap(campaign.frequency_cap),
        "Price": f"{campaign.price_minor:,} minor units per accepted offer",
        "Budget": f"{campaign.budget_minor:,} minor units",
        "Pacing": words.pacing(campaign),
        "Reached": count_in_words(campaign.total.reached) if campaign.HasField("total") else "",
        "Spend": _spend(campaign) if campaign.name and not campaign.HasField("billed_minor") else "",
        "Billed": f"{campaign.billed_minor:,} minor units" if campaign.HasField("billed_minor") else "",
    }
    labelled(rows | (experiment.design(campaign.experiment) if campaign.HasField("experiment") else {}))


def print_created(response: CreateCampaignResponse) -> None:
    print_campaign(response.campaign)
    if not response.HasField("forecast"):
        return
    forecast = response.forecast
    say(
        f"\n{forecast.audience_in_words}"
        * (forecast.audience_in_words != response.campaign.audience_in_words)
    )
    for path in forecast.dropped_categories:
        say(f"Left out as sensitive: {path}", "yellow")
    say(f"Reach: {count_in_words(forecast.reach) if forecast.HasField('reach') else words.NO_REACH}")
    if forecast.HasField("delivery"):
        say(f"{words.DELIVERY}: {count_in_words(forecast.delivery)}")
    say(words.schedule(forecast))
    say(words.noise(forecast))
    experiment.print_forecast(forecast.experiment)


def print_results(response: GetResultsResponse) -> None:
    campaign = response.campaign
    say(f"{campaign.creative.title} ({campaign.name}, {standing(campaign)})", "bold")
    spans = list(words.spans(response))
    for label, results in spans if len(spans) > 2 else spans[-1:]:
        say(f"\n{label.title()}: {_dates(results)}")
        rows = [
            [name, count_in_words(getattr(results, field), ".1%" if field == "acceptance_rate" else ",.0f")]
            for field, name in words.FIGURES.items()
        ]
        table(["", ">Estimate (95% interval)"], rows)
    if response.HasField("share_heard"):
        say(f"\n{words.heard_from(response)}")
    if response.phones_ran_out:
        say(words.RAN_OUT, "yellow")
    if response.HasField("experiment"):
        experiment.print_results(response.experiment)
    if spans:
        say(f"\nMoney is in minor units of {response.currency}.")
    else:
        say(words.NO_RESULTS)
    if campaign.HasField("billed_minor"):
        say(f"Billed: {campaign.billed_minor:,}.")
    if response.HasField("next_results_time"):
        say(f"The next round of results opens at {in_words(response.next_results_time.seconds)}.")


def write_results(response: GetResultsResponse, path: Path) -> None:
    with replacing(path) as draft:
        write_table(draft, *results_table([response]))


def _shown(creative: Creative) -> dict[str, str]:
    return {
        "Title": creative.title,
        "Body": creative.body,
        "Link": creative.link,
        "Coupon code": creative.coupon_code,
    }


def _spend(campaign: pb.Campaign) -> str:
    if campaign.HasField("billed_minor"):
        return f"{campaign.billed_minor:,}"
    return count_in_words(campaign.total.spend_minor) if campaign.HasField("total") else "no results yet"


def _dates(span: pb.Campaign | pb.Results) -> str:
    return f"{in_words(span.start_time.seconds)} to {in_words(span.end_time.seconds)}"
