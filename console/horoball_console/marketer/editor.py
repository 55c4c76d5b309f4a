"""The marketer's pages that launch, copy and edit a campaign."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.errors import HoroballError, InvalidError, NotFoundError
from horoball_console import coordinator, failures
from horoball_console.display import times
from horoball_console.marketer import audiences
from horoball_console.marketer.audiences import SizedAudience
from horoball_console.marketer.campaign_form import FIXED, CampaignForm, fresh_values, values_of
from horoball_marketer import Campaign, CampaignState
from horoball_marketer.drafts import DEFAULT_DURATION
from horoball_wording.audience import read_back

CHECK_FIELDS = "Something below needs your attention. Everything that you typed is kept."
CHANGED_MEANWHILE = "The campaign was changed after you opened this form. Save again to overwrite that."
LAUNCHED_BEFORE = "This form has already launched a campaign. Launch it again if you want a second one."
WAITS = "It will be shown once the operator has approved it."

blueprint = Blueprint("editor", __name__, url_prefix="/campaigns")


@blueprint.route("/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    """Show the form for a new campaign: empty, a copy, or with an audience that is ready-made or comes from the
    builder.
    """
    if "request_id" in request.form:
        return _page(CampaignForm(request.form))
    now = datetime.now(UTC)
    if number := request.args.get("copy", type=int):
        copied = _campaign(number)
        end = now + (copied.end_time - copied.start_time)
        values = values_of(replace(copied, end_time=end), times.own_zone())
    else:
        sponsor = next(iter(g.sign_in.identity.marketer.sponsors), "")
        sized = SizedAudience.posted(request.form)
        values = fresh_values(sponsor, sized, now + DEFAULT_DURATION, times.own_zone())
    own = {"request_id": secrets.token_hex(16), "ready_made": request.args.get("ready_made", "")}
    return _page(CampaignForm(data=values | own))


@blueprint.post("/forecast")
def forecast() -> ResponseReturnValue:
    """Return the part of the campaign form that forecasts what has been typed so far."""
    form = CampaignForm(request.form)
    try:
        sized = _chosen_audience(form)
        is_ready = form.is_complete(sized) and form.variants[0].title.data
        campaign = _create(form, sized, validate_only=True) if is_ready else None
    except failures.REFUSALS as error:
        return render_template("campaigns/forecast.html", problem=_explained(form, error))
    return render_template("campaigns/forecast.html", campaign=campaign, form=form)


@blueprint.post("")
def launch() -> ResponseReturnValue:
    form = CampaignForm(request.form)
    try:
        sized = _chosen_audience(form)
        if not form.is_complete(sized):
            return _page(form, problem=CHECK_FIELDS), 400
        campaign = _create(form, sized, validate_only=False)
    except failures.REFUSALS as error:
        if error.reason == "REQUEST_ID_REUSED":
            form.request_id.data = secrets.token_hex(16)
            return _page(form, problem=LAUNCHED_BEFORE), 409
        return _page(form, problem=_explained(form, error)), 400
    return _done(campaign, "Your campaign is launched.")


@blueprint.route("/<int:number>/edit", methods=["GET", "POST"])
def edit(number: int) -> ResponseReturnValue:
    campaign = _campaign(number)
    data = values_of(campaign, times.own_zone()) | {"etag": campaign.etag}
    return _page(_editing(request.form, data=data), campaign)


@blueprint.post("/<int:number>")
def update(number: int) -> ResponseReturnValue:
    """Save the fields that an edit changed, unless the campaign has changed since the form was opened."""
    campaign = _campaign(number)
    form = _editing(request.form)
    try:
        sized = _chosen_audience(form)
        if not form.is_complete(sized):
            return _page(form, campaign, CHECK_FIELDS), 400
        # The campaign goes through the form too, so that what the form rounds does not count as a change.
        untouched = _editing(data=values_of(campaign, ZoneInfo(form.zone.data)))
        old = untouched.edits(SizedAudience(campaign.audience, campaign.size))
        changes = {name: value for name, value in form.edits(sized).items() if value != old[name]}
        if changes:
            campaign = coordinator.marketer().campaigns.update(number, etag=form.etag.data or "", **changes)
    except failures.REFUSALS as error:
        if error.reason == "CAMPAIGN_CHANGED":
            form.etag.data = campaign.etag
            return _page(form, campaign, CHANGED_MEANWHILE), 409
        return _page(form, campaign, _explained(form, error)), 400
    return _done(campaign, "Your changes are saved." if changes else "Nothing was changed.")


def _campaign(number: int) -> Campaign:
    return coordinator.marketer().campaigns.get(number)


def _editing(posted: Any = None, data: dict[str, Any] | None = None) -> CampaignForm:
    """Return the campaign form without the fields that are fixed at launch."""
    form = CampaignForm(posted) if posted else CampaignForm(data=data)
    for name in FIXED:
        del form[name]
    return form


def _chosen_audience(form: CampaignForm) -> SizedAudience:
    """Return the audience that the form has chosen: a ready-made one, or else the one from the builder."""
    try:
        return audiences.named(form.ready_made.data) if form.ready_made.data else _built_audience(form)
    except NotFoundError as error:
        raise InvalidError(error.reason, str(error), field="audience") from None


def _built_audience(form: CampaignForm) -> SizedAudience:
    return SizedAudience.posted({"audience": form.audience.data, "size": str(form.size.data or "")})


def _create(form: CampaignForm, sized: SizedAudience, *, validate_only: bool) -> Campaign:
    return coordinator.marketer().campaigns.create(
        form.draft(sized),
        request_id="" if validate_only else form.request_id.data,
        validate_only=validate_only,
        base_rates=form.base_rates,
    )


def _explained(form: CampaignForm, error: HoroballError) -> str:
    """Put a refusal beside the form's field that it names, and return it in the form's own words."""
    field = form.field_at(error.field)
    label = field.label.text if field else ""
    if error.field == "experiment.variants":
        label = "The experiment"
    message = failures.in_plain_words(error, label)
    if field:
        field.errors = [message]
    return message


def _page(form: CampaignForm, campaign: Campaign | None = None, problem: str = "") -> str:
    if campaign and campaign.audience_fixed:  # A form that was opened before then may hold another.
        form.audience.data = SizedAudience(campaign.audience).json
        form.size.data = campaign.size
    own = _built_audience(form)
    try:
        in_words = read_back(own.match().in_words, coordinator.currency())
        in_words += f", sized to {own.size:,}" if own.size else ""
    except InvalidError:
        in_words = "An audience that needs changing"
    form.ready_made.choices = {"": in_words} | {
        name: sized.title for name, sized in audiences.ready_made().items()
    }
    return render_template("campaigns/form.html", form=form, campaign=campaign, problem=problem)


def _done(campaign: Campaign, message: str) -> ResponseReturnValue:
    flash(f"It is saved. {WAITS}" if campaign.state == CampaignState.IN_REVIEW else message, "done")
    return redirect(url_for("campaigns.show", number=campaign.name.rpartition("/")[2]), 303)
