"""Drafts as the console works on them. The coordinator's draft is the one place where a campaign form's state lives.

A page shows a draft, each change is saved to it under its etag, and a launch sends only the draft's name and etag.
Changes to a launched campaign are a draft too, which has that campaign's id.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from flask import g

from horoball.errors import NotFoundError
from horoball_console import coordinator
from horoball_console.display import times
from horoball_console.marketer import design
from horoball_console.marketer.campaign_form import CampaignForm
from horoball_marketer import Audience, Campaign, Draft
from horoball_marketer.drafts import DEFAULT_DURATION

_EDITABLE = ("sponsor", "audience", "size", "end_time", "budget_minor", "experiment")
"""The fields of a launched campaign that can change, besides those of its creative."""


@dataclass(frozen=True, kw_only=True)
class Work:
    """A draft that is open in the console."""

    name: str
    etag: str = ""
    """The draft's etag, or "" if it has never been saved."""
    draft: Draft
    base_rates: Sequence[float] = ()
    zone: ZoneInfo
    campaign: Campaign | None = None
    """The launched campaign that the draft changes, as it stands now."""
    changes: Sequence[str] = ()
    launched_as: str = ""
    """The name of the campaign that the draft became, if it has been launched."""

    @property
    def url(self) -> str:
        return f"/campaigns/{self.name}"

    @property
    def is_fixed(self) -> bool:
        """True if phones may hold the draft's campaign, so that its audience and its experiment cannot change."""
        return self.campaign is not None and self.campaign.audience_fixed

    @property
    def is_offer_fixed(self) -> bool:
        """True if the draft's campaign is an experiment that phones may hold, so that its creatives cannot change."""
        return self.is_fixed and self.campaign is not None and self.campaign.experiment is not None

    def form(self) -> CampaignForm:
        """Return the form that shows the draft."""
        return CampaignForm.of(self.draft, self.zone, self.base_rates)

    def campaign_digests(self) -> dict[str, str]:
        """Return a digest of each editable field of the draft's campaign, as an untouched form would send it."""
        return (
            digests(CampaignForm.of(design.draft_of(self.campaign), self.zone).draft())
            if self.campaign
            else {}
        )


def load(number: int) -> Work:
    """Return the draft with this id. One that was never saved starts as the campaign with this id, or else empty."""
    client = coordinator.marketer()
    work = Work(name=f"drafts/{number}", draft=_empty(), zone=times.own_zone())
    try:
        saved = client.drafts.get(work.name)
    except NotFoundError:
        with suppress(NotFoundError):
            campaign = client.campaigns.get(number)
            return replace(work, draft=design.draft_of(campaign), campaign=campaign)
        return work
    if saved.launched:
        return replace(work, launched_as=saved.campaign)
    work = replace(
        work,
        etag=saved.etag,
        draft=saved.draft,
        base_rates=saved.base_rates,
        zone=ZoneInfo(saved.time_zone) if saved.time_zone in times.zone_names() else work.zone,
        campaign=client.campaigns.get(saved.campaign) if saved.campaign else None,
        changes=saved.changes,
    )
    return _with_fixed_fields(work)


def save(work: Work, opened: Mapping[str, str] | None = None) -> Work:
    """Save a draft under its etag, and return it with its new one.

    Of a launched campaign, only the fields count that differ from what was `opened`: its `campaign_digests` when the
    form was drawn. So what someone else has changed meanwhile is not changed back.
    """
    changes = []
    if work.campaign:
        before = opened or work.campaign_digests()
        after = digests(work.draft if opened else work.form().draft())
        changes = [path for path, digest in after.items() if digest != before.get(path)]
    saved = coordinator.marketer().drafts.save(
        work.draft,
        name=work.name,
        etag=work.etag,
        base_rates=work.base_rates,
        time_zone=work.zone.key,
        campaign=work.campaign.name if work.campaign else "",
        changes=changes,
    )
    return replace(work, etag=saved.etag, changes=changes)


def rehearse(work: Work) -> Campaign:
    """Return the campaign that launching a saved draft would give, or raise the refusal that it would get."""
    return coordinator.marketer().drafts.launch(work.name, etag=work.etag, validate_only=True)


def digests(draft: Draft) -> dict[str, str]:
    """Return a digest of each of a draft's fields that can change after launch, by the field's path."""
    values = {name: getattr(draft, name) for name in _EDITABLE}
    if draft.creative:
        values |= {f"creative.{name}": value for name, value in asdict(draft.creative).items()}
    return {path: hashlib.sha256(repr(value).encode()).hexdigest()[:16] for path, value in values.items()}


def _empty() -> Draft:
    return Draft(
        sponsor=next(iter(g.sign_in.identity.marketer.sponsors), ""),
        audience=Audience(),
        price_minor=0,
        budget_minor=0,
        end_time=datetime.now(UTC) + DEFAULT_DURATION,
    )


def _with_fixed_fields(work: Work) -> Work:
    """Show a campaign's own values for the fields that have become fixed since changes to them were drafted."""
    campaign = work.campaign
    if not (campaign and work.is_fixed):
        return work
    first = design.variants_of(work.draft)[0].creative
    draft = replace(
        work.draft,
        audience=campaign.audience,
        size=campaign.size,
        experiment=campaign.experiment,
        creative=campaign.creative if work.is_offer_fixed else first,
    )
    return replace(work, draft=draft)
