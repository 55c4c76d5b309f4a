"""The operator's pages that list every marketer's campaigns, and approve, reject or take down each."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball import limits
from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import REFUSALS, in_plain_words
from horoball_console.operator import lists
from horoball_marketer import Campaign
from horoball_wording.campaign import TAKEDOWN

blueprint = Blueprint("reviews", __name__, url_prefix="/operator/campaigns")


@blueprint.get("")
def index() -> ResponseReturnValue:
    """List the campaigns that wait for review, oldest first, or with `all` every campaign, newest first."""
    marketer = request.args.get("marketer", "")
    everything = "all" in request.args
    waiting = lists.campaigns(waiting=True, marketer=marketer)
    wanted = pb.ListAllCampaignsRequest(
        marketer=marketer,
        waiting=not everything,
        newest_first=everything,
        page_token=request.args.get("after", ""),
    )
    found = coordinator.operator().ListAllCampaigns(wanted)
    return render_template(
        "operator/campaigns.html",
        campaigns=list(map(Campaign.from_message, found.campaigns)),
        waiting=len(waiting),
        everything=everything,
        marketer=marketer or None,
        next_page=found.next_page_token,
    )


@blueprint.get("/<int:number>")
def show(number: int) -> ResponseReturnValue:
    return _page(number)


@blueprint.post("/<int:number>/<any(approve, reject, 'take-down'):decision>")
def decide(number: int, decision: str) -> ResponseReturnValue:
    stub = coordinator.operator()
    name = f"campaigns/{number}"
    etag = request.form.get("etag", "")
    reason = request.form.get("reason", "").strip()
    try:
        if decision == "approve":
            stub.ApproveCampaign(pb.ApproveCampaignRequest(name=name, etag=etag))
            flash("Approved. Its marketer needs nothing more from you.", "done")
        elif decision == "reject":
            stub.RejectCampaign(pb.RejectCampaignRequest(name=name, etag=etag, reason=reason))
            flash("Rejected. It comes back to you if its marketer edits it.", "done")
        else:
            stub.TakeDownCampaign(pb.TakeDownCampaignRequest(name=name, reason=reason))
            flash(f"Taken down. {TAKEDOWN}", "done")
    except REFUSALS as error:
        flash(in_plain_words(error, "The reason" if error.field == "reason" else ""), "problem")
        return _page(number), 400
    return redirect(url_for(".show", number=number), 303)


def _page(number: int) -> str:
    [campaign] = lists.campaigns(name=f"campaigns/{number}")
    following = [other for other in lists.campaigns(waiting=True) if other.name != campaign.name][:1]
    return render_template(
        "operator/campaign.html", campaign=campaign, following=following, most=limits.MAX_BODY_CHARACTERS
    )
