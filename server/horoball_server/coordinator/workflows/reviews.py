"""What the operator can do to a campaign: approve it, reject it, or take it down."""

from dataclasses import replace

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, RefusedError
from horoball.text import check_text
from horoball_server.coordinator.rules import campaign_states, pacing, results
from horoball_server.coordinator.rules.campaign import Campaign, Review
from horoball_server.coordinator.store import campaigns, marketers
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows import catalog
from horoball_server.coordinator.workflows.campaigns import check_room, check_sponsor, save, save_and_publish
from horoball_server.coordinator.workflows.coordinator import Coordinator


def approve(coordinator: Coordinator, campaign_id: int, etag: str) -> Campaign:
    """Approve a campaign as the operator read it, which its `etag` shows."""
    with coordinator.store.exclusive("approve campaign") as transaction:
        now = coordinator.clock.now()
        old = _as_read(transaction, campaign_id, etag, now, decision=Review.APPROVED)
        if old.review is Review.APPROVED:
            return old
        check_sponsor(transaction, old, claim=True)
        return save_and_publish(coordinator, transaction, old, _approved(coordinator, transaction, old, now))


def reject(coordinator: Coordinator, campaign_id: int, etag: str, reason: str) -> Campaign:
    """Reject a campaign as the operator read it, which its `etag` shows. Its marketer is told the reason."""
    check_text(reason, field="reason", limit=limits.MAX_BODY_CHARACTERS)
    with coordinator.store.exclusive("reject campaign") as transaction:
        now = coordinator.clock.now()
        old = _as_read(transaction, campaign_id, etag, now, decision=Review.REJECTED, reason=reason)
        return save_and_publish(coordinator, transaction, old, campaign_states.rejected(old, reason, now))


def take_down(coordinator: Coordinator, campaign_id: int, reason: str) -> Campaign:
    """Withdraw a campaign, from wallets too. Its marketer is no longer trusted, or they could launch a copy."""
    check_text(reason, field="reason", limit=limits.MAX_BODY_CHARACTERS)
    with coordinator.store.exclusive("take down campaign") as transaction:
        old = campaigns.get(transaction, None, campaign_id)
        if old.review is Review.TAKEN_DOWN:
            return old
        now = coordinator.clock.now()
        # A takedown never waits for a clock in doubt. The later of its two times is not behind the true one.
        catalogs_expire_at = catalog.last_expiry(coordinator, max(now, coordinator.clock.reading().time))
        new = campaign_states.taken_down(old, reason, now, catalogs_expire_at=catalogs_expire_at)
        marketers.save(transaction, replace(marketers.get(transaction, old.marketer), trusted=False))
        save(transaction, old, new, now)
        catalog.publish(coordinator, transaction)
        return new


def approve_waiting(
    coordinator: Coordinator, transaction: ExclusiveTransaction, holder: str
) -> list[Campaign]:
    """Approve a newly trusted marketer's waiting campaigns, and return them all as they now are.

    One whose sponsor's name is taken, or for which there is no room, is rejected with that reason.
    """
    now = coordinator.clock.now()
    reviewed = []
    for old in campaigns.waiting_for_review(transaction, now, marketer=holder):
        try:
            check_room(coordinator, transaction, old, replace(old, was_approved=True))
            check_sponsor(transaction, old, claim=True)
            new = _approved(coordinator, transaction, old, now)
        except (ConflictError, ExhaustedError) as error:
            new = campaign_states.rejected(old, str(error), now)
        save(transaction, old, new, now)
        reviewed.append(new)
    return reviewed


def settle_unlisted(coordinator: Coordinator) -> None:
    """Settle, for nothing, the campaigns that reached their end without ever being in a catalog."""
    surely_passed = coordinator.clock.deletion_mark()
    with coordinator.store.reading() as connection:
        if not campaigns.lapsed_unlisted(connection, surely_passed):
            return
    with coordinator.store.exclusive("settle unlisted") as transaction:
        for campaign in campaigns.lapsed_unlisted(transaction, surely_passed):
            save(transaction, campaign, campaign_states.settled(campaign), coordinator.clock.now())


def _as_read(
    transaction: ExclusiveTransaction,
    campaign_id: int,
    etag: str,
    now: float,
    *,
    decision: Review,
    reason: str = "",
) -> Campaign:
    """Return a running campaign, and refuse if it was edited or decided since the operator read it (AIP-154).

    A decision that the campaign already has is not refused, since it overrules nobody and may be a retry.
    """
    campaign = campaigns.get(transaction, None, campaign_id)
    campaign_states.check_running(campaign, now)
    shows_the_same = etag.startswith(campaign.etag)
    is_repeat = shows_the_same and campaign.review is decision and campaign.review_reason == reason
    if etag != campaign.review_etag and not is_repeat:
        message = (
            f"Nothing was changed, because {campaign.name} was edited or reviewed after you read it. "
            "Look at it again."
        )
        raise RefusedError("CAMPAIGN_CHANGED", message, field="etag")
    return campaign


def _approved(
    coordinator: Coordinator, transaction: ExclusiveTransaction, campaign: Campaign, now: float
) -> Campaign:
    """Return a campaign as approved. One that has waited past its start, and was never listed, starts now."""
    approved = campaign_states.approved(campaign, now)
    if not campaign.was_listed:
        approved = approved.with_listing(starts_at=max(campaign.listing.starts_at, int(now)))
    return pacing.paced(
        approved, results.add_up(campaigns.batches(transaction, campaign)), coordinator.fleet, now
    )
