"""The list of campaigns, one campaign's results, and their export."""

import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.v1 import marketer_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.wire.channel import pages
from horoball_console import coordinator, failures
from horoball_console.display import results
from horoball_console.marketer import campaign_form
from horoball_readers.tables import write_table
from horoball_wording.results_table import results_table

PER_PAGE = 50
CHANGES = {
    "pause": "Paused. Each phone stops showing it at its next sync.",
    "resume": "Resumed.",
    "end": "Ended. It will be billed after its last results.",
}

blueprint = Blueprint("campaigns", __name__, url_prefix="/campaigns")


@blueprint.get("")
def index() -> ResponseReturnValue:
    everything, query = _all(), request.args.get("query", "").strip()
    statuses = [results.status(one).word for one in everything]
    found = [
        one
        for one, status in zip(everything, statuses, strict=True)
        if request.args.get("status", status) == status
        and query.casefold() in f"{one.creative.title}\n{one.sponsor}\n{one.audience_in_words}".casefold()
    ]
    last = max(math.ceil(len(found) / PER_PAGE), 1)
    page = min(max(request.args.get("page", 1, type=int), 1), last)
    return render_template(
        "campaigns/index.html",
        counts=Counter(statuses),
        campaigns=found[(page - 1) * PER_PAGE : page * PER_PAGE],
        query=query,
        page=page,
        last=last,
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
    return _csv([_results(f"campaigns/{number}")], f"campaign-{number}.csv")


@blueprint.get("/results.csv")
def export_all() -> ResponseReturnValue:
    return _csv([_results(one.name) for one in _all() if one.HasField("total")], "campaigns.csv")


def _all() -> list[Campaign]:
    """Newest first."""
    found = pages(coordinator.marketer().ListCampaigns, pb.ListCampaignsRequest())
    return [campaign for page in found for campaign in page.campaigns][::-1]


def _results(name: str) -> pb.GetResultsResponse:
    return coordinator.marketer().GetResults(pb.GetResultsRequest(name=name))


def _csv(responses: Sequence[pb.GetResultsResponse], name: str) -> Response:
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, name), *results_table(responses))
        content = path.read_text(encoding="utf-8").encode("utf-8-sig")  # Excel needs the mark.
    return Response(
        content, mimetype="text/csv", headers={"Content-Disposition": f"attachment; filename={name}"}
    )
