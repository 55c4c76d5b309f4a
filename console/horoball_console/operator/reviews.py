"""Every marketer's campaigns, and the operator's word on each."""

import math

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball import limits
from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import REFUSALS, in_plain_words
from horoball_console.operator import lists

blueprint = Blueprint("reviews", __name__, url_prefix="/operator/campaigns")


@blueprint.get("")
def index() -> ResponseReturnValue:
    """Those that wait come oldest first, as a queue. All others come newest first."""
    marketer, everything = request.args.get("marketer", ""), "all" in request.args
    waiting = lists.campaigns(waiting=True, marketer=marketer)
    found = lists.campaigns(marketer=marketer)[::-1] if everything else waiting
    size = limits.DEFAULT_PAGE_SIZE
    last = max(math.ceil(len(found) / size), 1)
    page = min(max(request.args.get("page", 1, type=int), 1), last)
    return render_template(
        "operator/campaigns.html",
        campaigns=found[(page - 1) * size : page * size],
        waiting=len(waiting),
        everything=everything,
        marketer=marketer or None,
        page=page,
        last=last,
    )


@blueprint.get("/<int:number>")
def show(number: int) -> ResponseReturnValue:
    return _page(number)


@blueprint.post("/<int:number>/<any(approve, reject, 'take-down'):decision>")
def decide(number: int, decision: str) -> ResponseReturnValue:
    stub, name = coordinator.operator(), f"campaigns/{number}"
    etag, reason = request.form.get("etag", ""), request.form.get("reason", "").strip()
    try:
        if decision == "approve":
            stub.ApproveCampaign(pb.ApproveCampaignRequest(name=name, etag=etag))
            flash("Approved.", "done")
        elif decision == "reject":
            stub.RejectCampaign(pb.RejectCampaignRequest(name=name, etag=etag, reason=reason))
            flash("Rejected. It comes back to you if its marketer edits it.", "done")
        else:
            stub.TakeDownCampaign(pb.TakeDownCampaignRequest(name=name, reason=reason))
            flash("Taken down. A phone that is offline stops showing it when its catalog expires.", "done")
    except REFUSALS as error:
        flash(in_plain_words(error, "The reason" * (error.field == "reason")), "problem")
        return _page(number), 400
    return redirect(url_for(".show", number=number), 303)


def _page(number: int) -> str:
    [campaign] = lists.campaigns(name=f"campaigns/{number}")
    following = [one for one in lists.campaigns(waiting=True) if one.name != campaign.name][:1]
    return render_template(
        "operator/campaign.html", campaign=campaign, following=following, most=limits.MAX_BODY_CHARACTERS
    )
