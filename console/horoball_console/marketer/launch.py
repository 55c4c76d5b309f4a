"""The last step: a page that shows exactly what a draft would launch, and the request that launches just that."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.errors import NotFoundError
from horoball_console import coordinator, failures
from horoball_console.marketer import drafts, settings
from horoball_marketer import Campaign, CampaignState

CHANGED = {
    "DRAFT_CHANGED": "Nothing went out: the draft was changed meanwhile, perhaps in another tab. Check it again.",
    "CAMPAIGN_CHANGED": "Nothing went out: the campaign was changed meanwhile. Check your changes against it again.",
}
"""What a marketer is told when the page that they confirmed is out of date, by the refusal's reason."""
ALREADY = "This campaign was already launched. Nothing was launched a second time."

blueprint = Blueprint("launch", __name__, url_prefix="/campaigns/drafts/<int:number>")


@blueprint.get("/review")
def review(number: int) -> ResponseReturnValue:
    """Show the coordinator's own account of the campaign that a draft would give."""
    work = drafts.load(number)
    if not work.etag:
        return redirect(f"/{work.campaign.name}" if work.campaign else work.url)
    try:
        campaign = drafts.rehearse(work)
    except failures.REFUSALS:
        return redirect(url_for("editor.page", number=number, check=1))
    is_at_once = not work.campaign and work.draft.start_time is None
    return render_template(
        "campaigns/review.html",
        work=work,
        campaign=campaign,
        settings=settings.of(campaign, work.zone, starts_at_once=is_at_once),
        changes=settings.changes(work.campaign, campaign, work.zone) if work.campaign else {},
    )


@blueprint.post("/launch")
def launch(number: int) -> ResponseReturnValue:
    """Launch the version of a draft that was reviewed, and no other."""
    work = drafts.load(number)
    try:
        campaign = coordinator.marketer().drafts.launch(
            work.name, etag=request.form.get("etag", ""), campaign_etag=request.form.get("campaign_etag", "")
        )
    except NotFoundError:
        if work.campaign is None:
            raise
        flash(
            "These changes were already published, or were discarded. This is how the campaign is now.",
            "warning",
        )
        return redirect(f"/{work.campaign.name}", 303)
    except failures.REFUSALS as error:
        if error.reason in CHANGED:
            flash(CHANGED[error.reason], "problem")
        return redirect(url_for(".review", number=number), 303)
    flash(ALREADY if work.launched_as else _done(campaign, is_edit=work.campaign is not None), "done")
    return redirect(f"/{campaign.name}", 303)


def _done(campaign: Campaign, *, is_edit: bool) -> str:
    if campaign.state == CampaignState.IN_REVIEW:
        return "Sent to the operator for approval."
    return "Your changes are published." if is_edit else "Your campaign is launched."
