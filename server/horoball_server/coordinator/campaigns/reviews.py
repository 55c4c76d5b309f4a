"""What the operator can do to campaigns, and to the marketers who launch them."""

from collections.abc import Callable
from dataclasses import replace

import sqlalchemy as sa

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, RefusedError
from horoball.text import check_text
from horoball_server.coordinator.billing.bills import settle
from horoball_server.coordinator.campaigns import room, store
from horoball_server.coordinator.campaigns.campaign import Campaign, Review
from horoball_server.coordinator.campaigns.changes import CampaignChanges
from horoball_server.coordinator.marketers import terms
from horoball_server.coordinator.published import catalogs


class Reviewer(CampaignChanges):
    def approve(self, campaign_id: int, etag: str) -> Campaign:
        def change(connection: sa.Connection, old: Campaign) -> Campaign:
            self._check_as_read(old, etag)
            return old if old.review is Review.APPROVED else self._approved(connection, old)

        return self._changed(None, campaign_id, change)

    def reject(self, campaign_id: int, etag: str, reason: str) -> Campaign:
        def change(connection: sa.Connection, old: Campaign) -> Campaign:
            self._check_as_read(old, etag)
            return replace(old, review=Review.REJECTED, review_reason=reason)

        check_text(reason, field="reason", limit=limits.MAX_BODY_CHARACTERS)
        return self._changed(None, campaign_id, change)

    def take_down(self, campaign_id: int, reason: str) -> Campaign:
        """It waits for no batch. Its marketer is no longer trusted, or it could launch a copy at once."""

        def change(connection: sa.Connection, old: Campaign) -> Campaign:
            if old.review is Review.TAKEN_DOWN:
                return old
            old.check_running(self._clock.now())
            terms.save(connection, replace(terms.get(connection, old.marketer), trusted=False))
            return replace(self._ended(connection, old), review=Review.TAKEN_DOWN, review_reason=reason)

        check_text(reason, field="reason", limit=limits.MAX_BODY_CHARACTERS)
        return self._changed(None, campaign_id, change, publish=catalogs.publish)

    def change_terms(self, holder: str, edit: Callable[[terms.Marketer], terms.Marketer]) -> terms.Marketer:
        """Trusting a marketer approves its waiting campaigns, or rejects one whose sponsor or room it cannot have."""
        with self._locked() as connection:
            old = terms.get(connection, holder)
            terms.save(connection, new := edit(old))
            if new.trusted and not old.trusted:
                for campaign in waiting(connection, self._clock.now(), marketer=holder):
                    try:
                        room.check_bytes(
                            connection, campaign, replace(campaign, was_approved=True), self._clock.now()
                        )
                        reviewed = self._approved(connection, campaign)
                    except (ConflictError, ExhaustedError) as error:
                        reviewed = replace(campaign, review=Review.REJECTED, review_reason=str(error))
                    store.save(connection, reviewed)
                catalogs.note_change(connection, self._clock.now())
            return new

    def settle_unapproved(self) -> bool:
        """Settle, for nothing, the campaigns that reached their end without ever being approved."""
        with self._database.reading() as connection:
            if not self._lapsed(connection):
                return False
        with self._locked() as connection:
            for campaign in self._lapsed(connection):
                store.save(connection, settle(connection, campaign, self._clock.now()))
        return False

    def _lapsed(self, connection: sa.Connection) -> list[Campaign]:
        return [
            one
            for one in store.unsettled(connection, was_approved=False)
            if one.has_ended(self._clock.passed())
        ]

    def _check_as_read(self, campaign: Campaign, etag: str) -> None:
        campaign.check_running(self._clock.now())
        if etag != campaign.etag:
            message = f"{campaign.name} is not as it was when you read it. Look at it again."
            raise RefusedError("CAMPAIGN_CHANGED", message, field="etag")


def waiting(connection: sa.Connection, now: float, **where: object) -> list[Campaign]:
    return [
        one for one in store.unsettled(connection, review=Review.WAITING, **where) if not one.has_ended(now)
    ]
