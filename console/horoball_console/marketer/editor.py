"""The campaign form's page, and the requests that save it to its draft as the marketer works."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from horoball.errors import HoroballError, NotFoundError, RefusedError
from horoball_console import coordinator, failures
from horoball_console.display import results
from horoball_console.marketer import audiences, design, drafts
from horoball_console.marketer.campaign_form import CampaignForm
from horoball_console.marketer.drafts import Work
from horoball_console.marketer.sized_audience import SizedAudience
from horoball_marketer import Campaign, Draft, Drafts, Match
from horoball_wording.audience import read_back
from horoball_wording.refusals import in_everyday_words

NEEDED = "This is needed."
NO_CATEGORY = "The audience names no category, so name what people should buy."
EVERY_RATE = "Give this for every goal, or for none."
PICTURE_GONE = "This picture is no longer kept. Choose it again."
OVER = "This campaign has ended, and can no longer be changed. To run it again, make a copy."
KEPT = "Your draft is saved. Nobody sees it until you launch it."
CHANGES_KEPT = "Your changes are kept as a draft. The campaign stays as it is until you publish them."
CONFLICTS = ("DRAFT_CHANGED", "DRAFT_LAUNCHED")
"""The reasons of the refusals that say that a draft is no longer as a page shows it."""

blueprint = Blueprint("editor", __name__, url_prefix="/campaigns")


@dataclass
class _Checked:
    """What the coordinator makes of a draft."""

    campaign: Campaign | None = None
    """The campaign that it would launch, if nothing is wrong."""
    errors: dict[str, str] = field(default_factory=dict)
    """What is wrong, by the name of the form's field. What concerns no field is under ""."""


@blueprint.get("/new")
def new() -> ResponseReturnValue:
    """Go to the address of a new draft. Nothing is kept until something is typed."""
    return redirect(f"/campaigns/{Drafts.new_name()}")


@blueprint.get("/drafts/<int:number>")
def page(number: int) -> ResponseReturnValue:
    work = drafts.load(number)
    if work.launched_as:
        return render_template("campaigns/launched.html", work=work)
    if work.campaign and results.is_over(work.campaign):
        flash(OVER, "problem")
        return redirect(f"/{work.campaign.name}")
    form = work.form()
    sized = SizedAudience(work.draft.audience, work.draft.size)
    answer = _match(sized)
    form.audience.choices = _audience_choices(sized, answer)
    checked = _check(work, form)
    return render_template(
        "campaigns/form.html",
        form=form,
        opened=urlencode(work.campaign_digests()),
        errors=checked.errors,
        **_side(replace(work, draft=form.draft()), checked, answer),
    )


@blueprint.post("/drafts/<int:number>")
def save(number: int) -> ResponseReturnValue:
    """Save the posted form to its draft, and do what its button asks. Tell the form's script what to show next."""
    form = CampaignForm(request.form)
    unreadable = form.unreadable()
    action = request.form.get("action", "")
    if unreadable and not _keeps_typing(action):
        action = ""
    reshape = _reshaping(action)
    stored = drafts.load(number)
    work = replace(
        stored,
        etag=request.form.get("etag", ""),
        draft=reshape(form.draft()) if reshape else form.draft(),
        base_rates=() if action.startswith("remove-goal") else form.base_rates,
        zone=form.time_zone,
    )
    try:
        work = drafts.save(work, dict(parse_qsl(request.form.get("opened", ""))))
    except RefusedError as error:
        if error.reason not in CONFLICTS:
            raise
        return render_template("campaigns/conflict.html", work=stored, new_draft=Drafts.new_name()), 409
    saved = {"etag": work.etag, "unreadable": list(unreadable)}
    if reshape:
        return saved | {"reload": True}
    checked = _check(work, form)
    if destination := _destination(action, work, checked):
        return saved | {"go": destination}
    side = _side(work, checked, _match(SizedAudience(work.draft.audience, work.draft.size)))
    return saved | {
        "errors": checked.errors | unreadable,
        "preview": render_template("campaigns/preview.html", **side),
        "forecast": render_template("campaigns/forecast.html", **side),
    }


@blueprint.post("/drafts/<int:number>/audience")
def set_audience(number: int) -> ResponseReturnValue:
    """Give a draft the posted audience, and leave the rest of it as it is."""
    sized = SizedAudience.posted(request.form)
    work = drafts.load(number)
    if not (work.launched_as or work.is_fixed):
        audience = replace(sized, size=sized.size if sized.audience.likely_to_buy else 0).match().audience
        drafts.save(replace(work, draft=design.with_audience(work.draft, audience, sized.size)))
    return {"go": work.url} if "X-Fragment" in request.headers else redirect(work.url, 303)


@blueprint.post("/drafts/<int:number>/copy")
def copy(number: int) -> ResponseReturnValue:
    """Start a draft as a copy of the posted campaign. A repeat leads to the same draft."""
    campaign = coordinator.marketer().campaigns.get(request.form.get("campaign", ""))
    work = drafts.load(number)
    if not (work.etag or work.campaign or work.launched_as):
        draft = design.copy_of(campaign, datetime.now(UTC))
        drafts.save(replace(work, draft=draft))
        dates = (
            "It has the same dates."
            if draft.start_time
            else "It starts when you launch it, and runs for as long."
        )
        flash(f"This draft is a copy. {dates}", "done")
    return redirect(work.url, 303)


@blueprint.post("/drafts/<int:number>/delete")
def delete(number: int) -> ResponseReturnValue:
    work = drafts.load(number)
    if work.launched_as:
        return redirect(work.url, 303)
    with suppress(NotFoundError):
        coordinator.marketer().drafts.delete(work.name)
    flash("Your changes are discarded." if work.campaign else "The draft is deleted.", "done")
    return redirect(f"/{work.campaign.name}" if work.campaign else url_for("campaigns.index"), 303)


def _keeps_typing(action: str) -> bool:
    """True if the form's script can put unreadable text back in its fields once a button has acted.

    It can if the button only adds fields, unless a browser has withheld a half-typed date or number, as "?".
    """
    return action.startswith("add-") and "?" not in request.form.values()


def _reshaping(action: str) -> Callable[[Draft], Draft] | None:
    """Return the change of shape that a button such as "remove-variant 2" asks for, if it asks for one."""
    found = re.fullmatch(r"([a-z-]+)(?: ([0-9]))?(?: ([0-9]{1,2}))?", action)
    if found is None:
        return None
    place = int(found[2] or 0)
    changes: dict[str, Callable[[Draft], Draft]] = {
        "add-variant": design.add_variant,
        "remove-variant": partial(design.remove_variant, place=place),
        "add-translation": partial(design.add_translation, place=place),
        "remove-translation": partial(design.remove_translation, place=place, index=int(found[3] or 0)),
        "add-goal": design.add_goal,
        "remove-goal": partial(design.remove_goal, place=place),
    }
    return changes.get(found[1])


def _destination(action: str, work: Work, checked: _Checked) -> str:
    """Return the page that a button leads to once the draft is saved, or "" if the form is to stay."""
    if action == "build":
        return f"/audiences/for/{work.name.rpartition('/')[2]}"
    if action in ("review", "close") and work.campaign and not work.changes:
        coordinator.marketer().drafts.delete(work.name)
        flash("Nothing was changed.", "done")
        return f"/{work.campaign.name}"
    if action == "close":
        flash(CHANGES_KEPT if work.campaign else KEPT, "done")
        return url_for("campaigns.index")
    return f"{work.url}/review" if action == "review" and checked.campaign else ""


def _check(work: Work, form: CampaignForm) -> _Checked:
    """Try a draft at the coordinator, and put each refusal beside the form's field that it names."""
    if not work.etag or (work.campaign and not work.changes):
        return _Checked()
    try:
        return _Checked(drafts.rehearse(work))
    except failures.REFUSALS as refusal:
        errors: dict[str, str] = {}
        for error in refusal.violations:
            errors.setdefault(*_beside_field(error, form))
        return _Checked(errors=errors)


def _beside_field(error: HoroballError, form: CampaignForm) -> tuple[str, str]:
    """Return the name of the field that a refusal concerns, and the refusal in the form's own words."""
    control = form.field_at(error.field)
    if control is None:
        return "", in_everyday_words(failures.in_plain_words(error))
    if error.reason == "BAD_BASE_RATE":
        return control.name, EVERY_RATE
    if control.short_name == "categories" and not control.data:
        return control.name, NO_CATEGORY
    if control.data in (None, "") and error.reason != "BAD_EXPERIMENT":
        return control.name, NEEDED
    if error.reason == "UNKNOWN_PICTURE":
        return control.name, PICTURE_GONE
    label = "The test" if error.field == "experiment.variants" else control.label.text
    return control.name, in_everyday_words(failures.in_plain_words(error, label))


def _match(sized: SizedAudience) -> Match | None:
    try:
        return sized.match()
    except failures.REFUSALS:
        return None  # Checking the draft says why.


def _audience_choices(own: SizedAudience, answer: Match | None) -> dict[str, str]:
    """Return the label of each audience that the form offers, by its value. The draft's own is always one of them."""
    labels = {SizedAudience().value: "Everyone"}
    for choice in audiences.choices().values():
        if not choice.problem:
            labels.setdefault(choice.sized.value, choice.title)
    in_words = (
        read_back(answer.in_words, coordinator.currency()) if answer else "An audience that needs changing"
    )
    labels.setdefault(own.value, f"{in_words}, sized to {own.size:,}" if own.size else in_words)
    return labels


def _side(work: Work, checked: _Checked, answer: Match | None) -> dict[str, Any]:
    """Return what the preview and the forecast beside the form are drawn from."""
    return {"work": work, "variants": design.variants_of(work.draft), "checked": checked, "answer": answer}
