"""A campaign's state machine. Every change of a campaign's stored state is one of the functions here.

    Move          From                   To
    approved      a running state        ACTIVE
    rejected      a running state        REJECTED
    resubmitted   a running state        IN_REVIEW
    paused        a running state        PAUSED
    resumed       a running state        ACTIVE, IN_REVIEW or REJECTED, as its review says
    ended         any state              ENDED, or SETTLED at once if no catalog has listed it
    taken_down    any state              the same as `ended`
    settled       any other state        SETTLED, which is final

A campaign begins IN_REVIEW. The running states are IN_REVIEW, REJECTED, ACTIVE and PAUSED, before its end time. A
paused campaign stays PAUSED through a change of its review. Only an ACTIVE campaign is in the catalog, from a
catalog's lifetime before its start.
"""

from dataclasses import replace
from typing import Any

from horoball.errors import RefusedError
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, Delivery, PauseReason, Review
from horoball_server.coordinator.rules.pacing import restarted

_STATE_BY_REVIEW = {
    Review.APPROVED: CampaignState.ACTIVE,
    Review.WAITING: CampaignState.IN_REVIEW,
    Review.REJECTED: CampaignState.REJECTED,
}
RUNNING_STATES = (*_STATE_BY_REVIEW.values(), CampaignState.PAUSED)
"""The states of a campaign that is in the catalog or may yet come to be."""


def check_running(campaign: Campaign, now: float) -> None:
    """Refuse to change a campaign that has ended or was taken down."""
    if campaign.review is Review.TAKEN_DOWN:
        message = f"The operator took {campaign.name} down: {campaign.review_reason}"
        raise RefusedError("CAMPAIGN_TAKEN_DOWN", message)
    if campaign.has_ended(now):
        raise RefusedError("CAMPAIGN_ENDED", f"{campaign.name} has ended, and can no longer be changed.")


def approved(campaign: Campaign, now: float) -> Campaign:
    """Return a campaign that phones may show. At its first approval, its delivery begins afresh."""
    moved = _moved(campaign, now, review=Review.APPROVED, review_reason="")
    if campaign.was_approved:
        return moved
    return replace(moved, was_approved=True, delivery=Delivery(), shown_until=campaign.listing.ends_at)


def rejected(campaign: Campaign, reason: str, now: float) -> Campaign:
    """Return a campaign that the operator has rejected, and that is not shown until it is edited and approved."""
    return _moved(campaign, now, review=Review.REJECTED, review_reason=reason)


def resubmitted(campaign: Campaign, now: float) -> Campaign:
    """Return a campaign that waits for review again, because it shows something new."""
    return _moved(campaign, now, review=Review.WAITING, review_reason="")


def paused(campaign: Campaign, reason: PauseReason, now: float, *, note: str = "") -> Campaign:
    """Return a paused campaign. The `note` tells its marketer why, if the platform paused it.

    One that lacks a reach forgets its last, so that only a model which would let it be launched resumes it.
    """
    if reason is PauseReason.MODEL_NOT_READY:
        campaign = campaign.uncleared()
    return _moved(campaign, now, pause_reason=reason, note=note)


def resumed(campaign: Campaign, now: float) -> Campaign:
    """Return a campaign that is no longer paused."""
    return _moved(campaign, now, pause_reason=None, note="")


def ended(campaign: Campaign, now: float, *, catalogs_expire_at: int) -> Campaign:
    """Return a campaign that is ended early. Offline phones may go on showing it until their catalogs expire."""
    if campaign.state is CampaignState.SETTLED or (campaign.was_listed and campaign.has_ended(now)):
        return campaign
    if not campaign.has_ended(now):
        campaign = replace(campaign, stopped_at=int(now))
    if not campaign.was_listed:
        return settled(campaign)
    shown_until = min(campaign.shown_until, catalogs_expire_at)
    return replace(campaign, state=CampaignState.ENDED, shown_until=shown_until)


def taken_down(campaign: Campaign, reason: str, now: float, *, catalogs_expire_at: int) -> Campaign:
    """Return a campaign that the operator has withdrawn for what it shows. Even a settled one may be in wallets."""
    stopped = ended(campaign, now, catalogs_expire_at=catalogs_expire_at)
    return replace(stopped, review=Review.TAKEN_DOWN, review_reason=reason)


def settled(campaign: Campaign) -> Campaign:
    """Return a campaign whose results are final. Saving this move makes the campaign's one bill."""
    return replace(campaign, state=CampaignState.SETTLED)


def _moved(campaign: Campaign, now: float, **changes: Any) -> Campaign:
    """Change a running campaign's review or pause, and give it the state that follows from the two."""
    check_running(campaign, now)
    changed = replace(campaign, **changes)
    state = CampaignState.PAUSED if changed.pause_reason else _STATE_BY_REVIEW[changed.review]
    if state is CampaignState.ACTIVE and campaign.state is not CampaignState.ACTIVE:
        changed = restarted(changed, now)
    return replace(changed, state=state)
