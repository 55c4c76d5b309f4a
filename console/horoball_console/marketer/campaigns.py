"""The marketer's pages that list campaigns, show and export their results, and pause, resume or end them."""

from itertools import islice

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball import limits
from horoball_console import coordinator, failures
from horoball_console.display import tables, times
from horoball_console.marketer import design, settings
from horoball_marketer import Campaign, Drafts
from horoball_wording import answers
from horoball_wording.spreadsheets import results_table

PER_PAGE = 50
MOST_PAGES_SEARCHED = 20
"""The most pages of campaigns that one request reads for a search or a state. A link then leads to older ones."""
CHANGES = {
    "pause": "Paused. Each phone stops showing it when it is next online.",
    "resume": "Resumed.",
    "end": "Ended. You pay only for the offers that people have accepted.",
}
"""What a marketer is told after pausing, resuming or ending a campaign."""

blueprint = Blueprint("campaigns", __name__, url_prefix="/campaigns")


@blueprint.get("")
def index() -> ResponseReturnValue:
    """List a page of campaigns, newest first. A search reads on until it has filled one, or has read its most."""
    query = request.args.get("query", "").strip()
    status = request.args.get("status", "")
    first = coordinator.marketer().campaigns.list(
        newest_first=True, page_size=PER_PAGE, page_token=request.args.get("after", "")
    )
    found: list[Campaign] = []
    for page in islice(first.pages(), MOST_PAGES_SEARCHED):
        found += [campaign for campaign in page.items if _is_wanted(campaign, query, status)]
        if len(found) >= PER_PAGE:
            break
    drafts = coordinator.marketer().drafts.list()
    return render_template(
        "campaigns/index.html",
        has_any=bool(first),
        drafts=[(saved, design.variants_of(saved.draft)[0].creative) for saved in drafts],
        campaigns=found,
        query=query,
        status=status,
        next_page=page.next_page_token,
    )


@blueprint.get("/<int:number>")
def show(number: int) -> ResponseReturnValue:
    found = coordinator.marketer().campaigns.results(number)
    campaign = found.campaign
    drafts = coordinator.marketer().drafts.list()
    return render_template(
        "campaigns/show.html",
        found=found,
        campaign=campaign,
        settings=settings.of(campaign, times.own_zone()),
        has_changes=any(saved.changes for saved in drafts if saved.campaign == campaign.name),
        new_draft=Drafts.new_name(),
    )


@blueprint.post("/<int:number>/<any(pause, resume, end):verb>")
def change(number: int, verb: str) -> ResponseReturnValue:
    with failures.reported(CHANGES[verb]):
        getattr(coordinator.marketer().campaigns, verb)(number)
    return redirect(url_for(".show", number=number), 303)


@blueprint.get("/<int:number>/results.csv")
def export(number: int) -> ResponseReturnValue:
    found = coordinator.marketer().campaigns.results(number)
    return tables.csv_download(f"campaign-{number}.csv", *results_table([found]))


@blueprint.get("/results.csv")
def export_all() -> ResponseReturnValue:
    campaigns = coordinator.marketer().campaigns
    listed = campaigns.list(newest_first=True, page_size=limits.MAX_PAGE_SIZE)
    found = [campaigns.results(campaign) for campaign in listed if campaign.total]
    return tables.csv_download("campaigns.csv", *results_table(found))


def _is_wanted(campaign: Campaign, query: str, status: str) -> bool:
    text = f"{campaign.creative.title}\n{campaign.sponsor}\n{campaign.audience_in_words}"
    return query.casefold() in text.casefold() and status in ("", answers.status(campaign))
