"""The marketer's pages that list campaigns, show and export their results, and pause, resume or end them."""

from collections import Counter

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.v1 import marketer_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.wire.channel import pages
from horoball_console import coordinator, failures
from horoball_console.display import tables
from horoball_console.marketer import campaign_form
from horoball_wording.billing import WHEN_ENDED
from horoball_wording.campaign import state
from horoball_wording.spreadsheets import results_table

PER_PAGE = 50
CHANGES = {
    "pause": "Paused. Each phone stops showing it at its next sync.",
    "resume": "Resumed.",
    "end": f"Ended. {WHEN_ENDED}",
}
"""What a marketer is told after pausing, resuming or ending a campaign."""

blueprint = Blueprint("campaigns", __name__, url_prefix="/campaigns")


@blueprint.get("")
def index() -> ResponseReturnValue:
    campaigns = _all()
    query = request.args.get("query", "").strip()
    found = [campaign for campaign in campaigns if query.casefold() in _searched_text(campaign)]
    if "status" in request.args:
        found = [campaign for campaign in found if state(campaign) == request.args["status"]]
    shown, page, last = tables.requested_page(found, PER_PAGE)
    counts = Counter(map(state, campaigns))
    return render_template(
        "campaigns/index.html", counts=counts, campaigns=shown, query=query, page=page, last=last
    )


@blueprint.get("/<int:number>")
def show(number: int) -> ResponseReturnValue:
    found = _results(f"campaigns/{number}")
    return render_template(
        "campaigns/show.html",
        found=found,
        campaign=found.campaign,
        goals=[(goal, campaign_form.goal_categories(goal)) for goal in found.campaign.experiment.goals],
    )


@blueprint.post("/<int:number>/<any(pause, resume, end):verb>")
def change(number: int, verb: str) -> ResponseReturnValue:
    rpc = f"{verb.title()}Campaign"
    with failures.reported(CHANGES[verb]):
        getattr(coordinator.marketer(), rpc)(getattr(pb, f"{rpc}Request")(name=f"campaigns/{number}"))
    return redirect(url_for(".show", number=number), 303)


@blueprint.get("/<int:number>/results.csv")
def export(number: int) -> ResponseReturnValue:
    return tables.csv_download(f"campaign-{number}.csv", *results_table([_results(f"campaigns/{number}")]))


@blueprint.get("/results.csv")
def export_all() -> ResponseReturnValue:
    found = [_results(campaign.name) for campaign in _all() if campaign.HasField("total")]
    return tables.csv_download("campaigns.csv", *results_table(found))


def _all() -> list[Campaign]:
    """Return all of the marketer's campaigns, newest first."""
    found = pages(coordinator.marketer().ListCampaigns, pb.ListCampaignsRequest())
    return [campaign for page in found for campaign in page.campaigns][::-1]


def _searched_text(campaign: Campaign) -> str:
    return f"{campaign.creative.title}\n{campaign.sponsor}\n{campaign.audience_in_words}".casefold()


def _results(name: str) -> pb.GetResultsResponse:
    return coordinator.marketer().GetResults(pb.GetResultsRequest(name=name))
